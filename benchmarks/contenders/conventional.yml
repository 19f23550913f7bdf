---
# Stock modules, one step a task. It copies rendered settings, which is quicker than `template`.
- name: Install the products
  hosts: all
  gather_facts: false
  vars_files: [recipe.json]
  vars:
    products: "{{ nodes[inventory_hostname] }}"
  tasks:
    - name: Add the service user
      ansible.builtin.user: {name: provision, system: true, create_home: false}

    - name: Make Java's folder
      ansible.builtin.file: {path: "{{ products[0].java_home }}", state: directory}

    - name: Unpack Java
      ansible.builtin.unarchive:
        src: "{{ archives.java }}"
        dest: "{{ products[0].java_home }}"
        creates: "{{ products[0].java_home }}/bin"
        extra_opts: [--strip-components=1]

    - name: Set up each product
      ansible.builtin.include_tasks: product.yml
      loop: [cassandra, hadoop, spark]
      loop_control: {loop_var: wanted}
      vars:
        product: "{{ products | selectattr('name', 'eq', wanted) | first }}"

    - name: Wait for the daemons
      ansible.builtin.command: python3 /opt/health/healthy.py 300
