# Everything that needs no card and is too slow for a pull request. docs/nightly.md has the sizes.
name: Simulated

on:
  schedule:
    - cron: "41 3 * * *"
  workflow_dispatch:

permissions: {}

defaults:
  run:
    # To stop a step, the runner signals only this process. `timeout 0` passes that on to the rest.
    shell: timeout 0 bash -eo pipefail {0}

concurrency:
  group: simulated-${{ github.ref }}

jobs:
  cases:
    name: Every case on sim
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read # To check out a private repository.
    env:
      # The runner promises 14 GB of disk: this, and an environment being built by each worker.
      REPRO_CACHE_LIMIT: 7GiB
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Install nox
        run: pipx install 'nox[uv]'

      - name: Run the cases
        timeout-minutes: 100
        run: nox -s repro -- --device sim --maxprocesses=2 --junitxml=results/sim.xml

      - name: Check that none was skipped
        run: |
          if grep -q '<skipped' results/sim.xml; then
            echo "::error::Some tests were skipped. The suite needs a runner with 16 GB of memory."
            exit 1
          fi

      - name: Write the report
        if: always()
        timeout-minutes: 10
        run: nox -s cli -- report --out results/report.html --summary "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: simulated-${{ github.run_attempt }}
          path: |
            results/
            !results/baselines/
          retention-days: 30

  slow:
    name: Slow tests
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read # To check out a private repository.
    env:
      # Lower, because some of these add CUDA's libraries, of up to 5 GB, to an environment.
      REPRO_CACHE_LIMIT: 5GiB
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Install nox
        run: pipx install 'nox[uv]'

      - name: Run the slow tests
        run: nox -s tests -- -m slow --maxprocesses=2 -o tmp_path_retention_policy=none
