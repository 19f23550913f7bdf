---
# meta/argument_specs.yml describes these.
htcondor_state: started
htcondor_config: {}
htcondor_secret_file: null
htcondor_master_group: htcondor_master
htcondor_workers_group: htcondor_workers
