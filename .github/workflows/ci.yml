name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # Warnings fail the build, so a new Rust with new lints is taken on purpose.
  RUSTUP_TOOLCHAIN: 1.95.0
  CARGO_INCREMENTAL: 0
  INSTA_UPDATE: "no"

jobs:
  linux:
    name: Test on Linux
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: .ci/run

  linux-archive:
    name: Pack for Linux on ${{ matrix.processor }}
    strategy:
      fail-fast: false
      matrix:
        # An older system, as the program needs the C library that built it or a newer one.
        include:
          - { processor: x86_64, runner: ubuntu-22.04 }
          - { processor: aarch64, runner: ubuntu-22.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v5
        with:
          name: berth-linux-${{ matrix.processor }}
          path: target/dist
          if-no-files-found: error

      - name: Build the relay for the Mac with this processor
        run: cargo build --locked --release --package relay --target "$(rustc --print host-tuple)"
        env:
          RUSTFLAGS: -C target-feature=+crt-static
      - uses: actions/upload-artifact@v5
        with:
          name: relay-${{ matrix.processor }}
          path: target/${{ matrix.processor }}-unknown-linux-gnu/release/relay
          if-no-files-found: error

  # These runners have no Docker engine, so the end-to-end tests are only compiled.
  macos:
    name: Test and pack for macOS on ${{ matrix.processor }}
    needs: linux-archive
    strategy:
      fail-fast: false
      matrix:
        include:
          - { processor: aarch64, runner: macos-15 }
          - { processor: x86_64, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      # The relay runs in Linux containers, so a Mac cannot build it. See docs/relay.md.
      BERTH_RELAY: ${{ github.workspace }}/target/linux/relay
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: relay-${{ matrix.processor }}
          path: target/linux
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy

      - run: cargo xtask dist
      - uses: actions/upload-artifact@v5
        with:
          name: berth-macos-${{ matrix.processor }}
          path: target/dist
          if-no-files-found: error

      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo clippy --locked --workspace --test e2e -- -D warnings
      - run: cargo test --locked --workspace --exclude relay --no-fail-fast
