---
- name: Get ready to receive archives and pass them on
  provision.cluster.relay:
    role: "{{ __common_plan.product }}"
    archives: "{{ __common_plan.lacking + __common_jdk.lacking | default([]) }}"
  register: __common_relay

- name: Borrow from the nodes that hold them
  provision.cluster.lend:
    host: "{{ __common_lender.key }}"
    installs: "{{ __common_lender.value }}"
  delegate_to: "{{ __common_lender.key }}"
  loop: "{{ __common_relay.lenders | dict2items }}"
  loop_control:
    loop_var: __common_lender
    label: "{{ __common_lender.key }}"

- name: Send and unpack the archives
  provision.cluster.unpack:
    role: "{{ __common_plan.product }}"
    archives: "{{ __common_relay.lacking }}"
