# docs/nightly.md sets up the runner.
name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:
    inputs:
      accept-skips:
        description: Let tests skip that used to run, as after a move to a smaller card
        type: boolean
        default: false

permissions: {}

defaults:
  run:
    # To stop a step, the runner signals only this process. `timeout 0` passes that on to the rest.
    shell: timeout 0 bash -eo pipefail {0}

concurrency:
  group: nightly

jobs:
  suite:
    name: ${{ matrix.track }} TensorFlow
    # Without a runner, the job would queue for a day and fail. Only reviewed code reaches the runner.
    if: >-
      vars.REPRO_GPU_RUNNER == 'true' &&
      (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
    runs-on: [self-hosted, linux, x64, gpu]
    timeout-minutes: 330
    permissions:
      contents: read # To check out a private repository.
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        include:
          - track: pinned
          - track: latest
            tf: latest
          - track: nightly
            tf: nightly
    env:
      TF: ${{ matrix.tf }}
      RUN_ID: ${{ matrix.track }}-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Keep the history outside the checkout
        run: echo "RESULTS=${REPRO_RESULTS_DIR:-$HOME/tf-oom-repro-results}" >> "$GITHUB_ENV"

      - name: Run on the card
        timeout-minutes: 180
        run: >-
          nox -s repro-gpu -- ${TF:+--tf "$TF"} --results "$RESULTS" --run-id "$RUN_ID"
          --junitxml=results/gpu.xml

      - name: Run the rest on sim, and check for gaps
        if: ${{ !cancelled() }}
        timeout-minutes: 120
        env:
          BOTH: ${{ matrix.track == 'pinned' && '--both' || '' }}
          ACCEPT: ${{ inputs.accept-skips && '--accept-skips' || '' }}
        run: >-
          nox -s nightly -- ${TF:+--tf "$TF"} --results "$RESULTS" --run-id "$RUN_ID"
          ${BOTH:+"$BOTH"} ${ACCEPT:+"$ACCEPT"} -- --junitxml=results/sim.xml

      - name: Write the report
        if: always()
        timeout-minutes: 10
        run: >-
          nox -s cli -- report --results "$RESULTS" --run-id "$RUN_ID"
          --out results/report.html --summary "$GITHUB_STEP_SUMMARY"

      - name: Collect the results and logs
        if: always()
        run: mkdir -p results/runs && cp -r "$RESULTS/runs/$RUN_ID" results/runs/

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: report-${{ env.RUN_ID }}
          path: |
            results/
            !results/baselines/
          retention-days: 30

      - name: Delete old runs
        if: ${{ !cancelled() }}
        timeout-minutes: 10
        run: nox -s cli -- prune --results "$RESULTS" --keep 1200 --keep-logs 90

      - name: Say what to fix
        if: failure()
        timeout-minutes: 10
        run: nox -s cli -- doctor --device gpu --results "$RESULTS"
