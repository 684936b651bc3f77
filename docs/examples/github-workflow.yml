# Save as .github/workflows/reconcile.yml, and put in the URL and the tag that you get reconcile from.
name: reconcile

on: [push, pull_request]

permissions:
  contents: read

env:
  RECONCILE_URL: https://git.example.com/OWNER/reconcile
  RECONCILE_TAG: v0.1.0

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/reconcile
          key: reconcile-${{ env.RECONCILE_TAG }}-${{ runner.os }}-${{ runner.arch }}

      - name: Install reconcile
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          rustup update stable
          cargo +stable install --locked --git "$RECONCILE_URL" --tag "$RECONCILE_TAG" agent-reconcile

      - name: Check
        id: check
        run: reconcile --check --home . --policy .config/reconcile/policy.toml --format github

      - name: Show the diff
        if: failure() && steps.check.outcome == 'failure'
        run: reconcile --plan --home . --policy .config/reconcile/policy.toml
