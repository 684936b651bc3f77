# Save as .pre-commit-config.yaml, and put in the URL and the tag that you get reconcile from.
repos:
  - repo: https://git.example.com/OWNER/reconcile
    rev: v0.1.0
    hooks:
      # Runs the reconcile on PATH. With the id reconcile-check, pre-commit builds its own.
      - id: reconcile-check-system
        args: [--home, ., --policy, .config/reconcile/policy.toml]
