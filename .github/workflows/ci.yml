name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        command:
          - scripts/test
          - scripts/lint
          - scripts/check-api
          - scripts/test-mpich
          - scripts/test-package
          - cargo run --release --example dirac -- --lattice 16 16 16 16
    steps:
      - uses: actions/checkout@v4
        with:
          # cargo-semver-checks builds the last release.
          fetch-depth: 0
      - run: ${{ matrix.command }}
