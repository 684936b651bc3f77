# Not the id `reconcile`: an installed hook has that, and DSH does not boot with an id twice.
- insert:
    - id: reconcile-package
      name: agent-reconcile/dsh
