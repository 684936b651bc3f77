# ansible-playbook -i INVENTORY playbook.yml [--check]
# Ships policy.toml to the user that it connects as, and applies it. Each host needs reconcile.
- name: Keep the coding agents in line with the policy
  hosts: all
  gather_subset: ["!all", "!min", env]
  vars:
    reconcile_program: reconcile
    reconcile_source: policy.toml
    reconcile_policy: "{{ ansible_facts.env.HOME }}/.config/reconcile/policy.toml"
  tasks:
    - name: Create the policy's folder
      ansible.builtin.file:
        path: "{{ reconcile_policy | dirname }}"
        state: directory

    - name: Ship the policy
      ansible.builtin.copy:
        src: "{{ reconcile_source }}"
        dest: "{{ reconcile_policy }}"
        mode: "0644"
      register: shipped

    - name: Reconcile
      vars:
        # Check mode ships nothing, so a new policy is planned from a temporary copy.
        is_unshipped: "{{ ansible_check_mode and shipped is changed }}"
        report: "{{ result.stdout | default('{}', true) | from_json }}"
        findings: "{{ report.findings | default([]) }}"
      block:
        - name: Make room for a copy
          ansible.builtin.tempfile:
            suffix: .toml
          register: draft
          when: is_unshipped
          check_mode: false
          changed_when: false

        - name: Copy the policy there
          ansible.builtin.copy:
            src: "{{ reconcile_source }}"
            dest: "{{ draft.path }}"
            mode: "0600"
          when: is_unshipped
          check_mode: false
          changed_when: false

        - name: Apply the policy
          ansible.builtin.command:
            argv:
              - "{{ reconcile_program }}"
              - "{{ '--plan' if ansible_check_mode else '--apply' }}"
              - --policy
              - "{{ draft.path | default(reconcile_policy) }}"
              - --format
              - json
            chdir: "{{ ansible_facts.env.HOME }}"
          register: result
          check_mode: false
          changed_when: report.changes | default([]) | length > 0
          # --plan exits with 0 even if a rule cannot be met.
          failed_when: result.rc != 0 or findings | selectattr('level', 'eq', 'unmet') | length > 0

        - name: Show the findings
          ansible.builtin.debug:
            msg: "{{ findings | map(attribute='message') }}"
          when: findings | length > 0
      always:
        - name: Remove the copy
          ansible.builtin.file:
            path: "{{ draft.path }}"
            state: absent
          when: draft.path is defined
          check_mode: false
          changed_when: false
