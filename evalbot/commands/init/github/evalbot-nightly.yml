# A file of its own, since GitHub turns off a whole workflow with a schedule in a quiet repository.
name: evalbot nightly

on:
  schedule:
    # The night. A line that is a batch's `schedule` in evalbot.yaml starts only the due batches.
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      selector: {description: "Evals to run, such as `support` or `tag:quick`. All, if empty."}
      ref: {description: "A branch, a tag or an earlier commit to run them on."}
      repeat: {description: The samples to take of each.}

jobs:
  night:
    # A newcomer cancels whatever waits in its group, so each line and each run by hand has its own.
    concurrency: evalbot-nightly-${{ github.event.schedule || github.run_id }}
    runs-on: ubuntu-latest
    timeout-minutes: 60 # evalbot stops after EVALBOT_MINUTES, 50, to leave time for reporting
    permissions: {contents: write, issues: write, pull-requests: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: ACTION_WITH_KEYS
