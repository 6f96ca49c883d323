# Grades a set of cases each night, and pays only for what is new. See docs/ci.md for the setup.
name: regrade nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: regrade-nightly

jobs:
  grade:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      SUITE: .regrade/nightly.toml # It names its cases, and sets policy.min_pass_rate.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install regrade
        env:
          REGRADE_GIT_URL: ${{ vars.REGRADE_GIT_URL }}
        run: pipx install "git+${REGRADE_GIT_URL:?Set this variable to the git URL of regrade, @ a commit}"

      # Produce tonight's cases here, if they are not committed.

      - name: Restore the earlier runs
        uses: actions/cache/restore@v4
        with:
          path: runs
          key: regrade-nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: regrade-nightly-

      - name: Grade
        env:
          TYPESAFE_API_KEY: ${{ secrets.TYPESAFE_API_KEY }}
        run: |
          shopt -s nullglob
          reuse=()
          for log in runs/*/audit.jsonl; do reuse+=(--reuse "${log%/*}"); done
          regrade run "$SUITE" --out tonight --max-cost 5 "${reuse[@]}"

      - name: Keep tonight's run, whatever it says
        id: keep
        if: always() && hashFiles('tonight/audit.jsonl') != ''
        run: |
          # A finished run holds every answer that it reused. An unfinished one may not.
          if regrade verify tonight; then rm -rf runs; fi
          mkdir -p runs
          cp -R tonight "runs/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          regrade export tonight --format junit > tonight/junit.xml

      - if: always() && steps.keep.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: runs
          key: regrade-nightly-${{ github.run_id }}-${{ github.run_attempt }}

      - if: always() && steps.keep.outcome == 'success'
        uses: actions/upload-artifact@v4
        with:
          name: regrade-nightly-${{ github.run_attempt }}
          path: tonight
