# Tests, builds and packs for each platform. A tag also drafts a release. Nothing goes to a registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # The rust-version of Cargo.toml.
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --no-fail-fast

  build:
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own platform, so that it can be run. With musl, one binary serves every Linux.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      PROGRAM: reconcile${{ matrix.suffix }}
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --release --locked --target "$TARGET"

      - name: Pack
        run: |
          binary=target/$TARGET/release/$PROGRAM
          version=$("$binary" --version | cut -d' ' -f2)
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but Cargo.toml has $version"
            exit 1
          fi
          .ci/npm-pack dist "$binary"
          folder=reconcile-$version-$TARGET
          mkdir -p "$folder/man"
          cp "$binary" README.md LICENSE "$folder"
          "$binary" man "$folder/man"
          tar -czf "dist/$folder.tar.gz" "$folder"

      - name: Install the npm packages, and apply to the sample home
        run: |
          npm install --global --offline ./dist/*.tgz
          reconcile --apply --home tests/sample-home
          reconcile --check --home tests/sample-home

      - name: Keep one copy of the package that is the same everywhere
        if: matrix.runner != 'ubuntu-24.04'
        run: rm dist/agent-reconcile-[0-9]*.tgz

      - uses: actions/upload-artifact@v4
        with:
          name: built-${{ matrix.target }}
          path: dist

  release:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: built-*
          merge-multiple: true
          path: dist
      - name: Write the checksums
        working-directory: dist
        run: sha256sum -- *.tar.gz *.tgz >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
