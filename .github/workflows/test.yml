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
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: ["debian:12", "ubuntu:24.04"]
    steps:
      - uses: actions/checkout@v4
      - run: launch/test
