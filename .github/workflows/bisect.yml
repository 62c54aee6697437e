# The inputs are those of the `repro bisect` command in a red nightly's summary.
name: Bisect

on:
  workflow_dispatch:
    inputs:
      target:
        description: CASE:VARIANT, or a script in the repository
        required: true
      from:
        description: The older version, such as 2.4 or 2.22.1
        required: true
      to:
        description: The newer version, or latest or nightly
        default: nightly
        required: true
      device:
        description: Where to measure
        type: choice
        options: [gpu, sim, cpu]
      by:
        description: What to compare
        type: choice
        options: [outcome, peak, need, host-peak]
      threshold:
        description: The least difference in a peak that counts, such as 5% or 100MiB

permissions: {}

defaults:
  run:
    # To stop a step, the runner signals only this process. `timeout 0` passes that on to the rest.
    shell: timeout 0 bash -eo pipefail {0}

concurrency:
  group: bisect-${{ inputs.target }}

jobs:
  bisect:
    name: Bisect
    # Only reviewed code reaches the runner and its history.
    if: >-
      vars.REPRO_GPU_RUNNER == 'true' &&
      github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: [self-hosted, linux, x64, gpu]
    timeout-minutes: 330
    permissions:
      contents: read # To check out a private repository.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Keep the history outside the checkout
        run: echo "RESULTS=${REPRO_RESULTS_DIR:-$HOME/tf-oom-repro-results}" >> "$GITHUB_ENV"

      - name: Bisect
        timeout-minutes: 300
        env:
          TARGET: ${{ inputs.target }}
          FROM: ${{ inputs.from }}
          TO: ${{ inputs.to }}
          DEVICE: ${{ inputs.device }}
          BY: ${{ inputs.by }}
          THRESHOLD: ${{ inputs.threshold }}
        run: |
          mkdir -p results
          nox -s bisect -- "$TARGET" --from="$FROM" --to="$TO" --device="$DEVICE" --by="$BY" \
            ${THRESHOLD:+--threshold="$THRESHOLD"} --results "$RESULTS" | tee results/bisect.txt

      - name: Write the report
        timeout-minutes: 10
        run: >-
          nox -s cli -- report --results "$RESULTS"
          --out results/report.html --summary "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: bisect-${{ github.run_attempt }}
          path: |
            results/bisect.txt
            results/report.html
          retention-days: 30
