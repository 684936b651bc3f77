# Both check the whole repository as a home folder. Other layouts replace `args`; see docs/reference/ci.md.
- id: reconcile-check
  name: reconcile --check
  description: Fails if the coding agents' files have drifted from the policy. Builds reconcile with cargo and its lock file.
  language: script
  entry: .ci/pre-commit --check
  args: [--home, .]
  pass_filenames: false
  always_run: true

- id: reconcile-check-system
  name: reconcile --check
  description: Fails if the coding agents' files have drifted from the policy. Runs the reconcile on PATH.
  language: system
  entry: reconcile --check
  args: [--home, .]
  pass_filenames: false
  always_run: true
