# Records on an NVIDIA runner, and replays on each RDNA4 card and system in two shards.
# Copy it to .github/workflows/, and change the runners' labels, the program and the suite. Every runner has
# `lockstep` on its path, and gate/suite.toml names ../traces/run.lockstep. One on Windows has Git's bash.
name: lockstep

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

env:
  SHARDS: 2

defaults:
  run:
    shell: bash

jobs:
  record:
    runs-on: [self-hosted, linux, nvidia]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Build and record
        run: |
          make
          mkdir -p traces
          lockstep record -o traces/run.lockstep -- ./program
      - uses: actions/upload-artifact@v4
        with:
          name: traces
          path: traces/
          compression-level: 0
          if-no-files-found: error

  replay:
    needs: record
    strategy:
      fail-fast: false
      matrix:
        system: [linux, windows]
        gpu: [gfx1200, gfx1201]
        shard: [1, 2]
    runs-on: [self-hosted, "${{ matrix.system }}", "${{ matrix.gpu }}"]
    timeout-minutes: 60
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: traces
          path: traces
      - name: Replay
        run: |
          mkdir -p shards
          lockstep gate gate/suite.toml --shard "$SHARD/$SHARDS" \
            --json "shards/shard-$SHARD.json" --report "shards/report-$SHARD"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.system }}-${{ matrix.gpu }}-shard-${{ matrix.shard }}
          path: shards/

  # Require this job in branch protection. GitHub counts a skipped job as passed, so it always runs, and fails
  # for the want of a shard.
  verdict:
    needs: replay
    if: ${{ always() }}
    strategy:
      fail-fast: false
      matrix:
        system: [linux, windows]
        gpu: [gfx1200, gfx1201]
    runs-on: [self-hosted, "${{ matrix.system }}", "${{ matrix.gpu }}"]
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: ${{ matrix.system }}-${{ matrix.gpu }}-shard-*
          merge-multiple: true
          path: shards
      - name: Merge
        run: |
          lockstep merge shards/shard-*.json --baseline gate/baseline.json \
            --junit junit.xml --markdown "$GITHUB_STEP_SUMMARY" --report report
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.system }}-${{ matrix.gpu }}-result
          path: |
            junit.xml
            report/
