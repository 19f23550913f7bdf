---
- name: Make the folders
  ansible.builtin.file: {path: "{{ item }}", state: directory, owner: provision}
  loop: "{{ [product.home] + product.folders }}"

- name: Unpack
  ansible.builtin.unarchive:
    src: "{{ archives[product.name] }}"
    dest: "{{ product.home }}"
    creates: "{{ product.home }}/bin"
    extra_opts: [--strip-components=1]

- name: Copy the stock settings
  ansible.builtin.command: {cmd: "cp -r {{ product.stock }} {{ product.conf }}", creates: "{{ product.conf }}"}

- name: Write the settings
  ansible.builtin.copy: {src: "{{ inventory_hostname }}/files{{ item }}", dest: "{{ item }}", mode: "755"}
  loop: "{{ product.files | list }}"

- name: Prepare the daemons
  ansible.builtin.command: {cmd: "{{ item.command }}", creates: "{{ item.creates }}"}
  loop: "{{ product.daemons | map(attribute='setups') | flatten }}"

- name: Start the daemons
  ansible.builtin.command: "{{ item }}"
  loop: "{{ product.daemons | map(attribute='start') }}"
