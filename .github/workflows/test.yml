name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    container:
      image: ${{ matrix.system }}
      options: --shm-size=1g # Docker's 64 MB is too little for eight ranks.
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: ["debian:12", "ubuntu:24.04"]
    steps:
      # Without git, checkout unpacks an archive, and the linters need a clone.
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: launch/test
      - if: matrix.system == 'debian:12' # Its clang-format and clang-tidy are the ones that the code follows.
        run: git config --global --add safe.directory "$PWD" && launch/lint
