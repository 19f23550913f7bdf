---
# Unlike a `when` on each task, this costs no fork.
- name: Skip this unless some hosts must act before others
  ansible.builtin.meta: end_role
  when: not __common_plan.before_run

- name: Take each step on every host before the next one
  ansible.builtin.include_tasks:
    file: ordered_step.yml
    apply: {tags: always, any_errors_fatal: true}
  loop: "{{ __common_plan.before_run }}"
  loop_control:
    loop_var: __common_step
