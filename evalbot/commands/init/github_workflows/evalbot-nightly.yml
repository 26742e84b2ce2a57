name: evalbot nightly

on:
  schedule:
    # The night. A line that is a batch's `schedule` in evalbot.yaml starts only the due batches.
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      selector:
        description: Evals to run, such as `support` or `tag:quick`. All, if empty.
      ref:
        description: A branch, a tag or an earlier commit to run them on.
      repeat:
        description: The samples to take of each.

permissions: {}

# A newcomer cancels whatever waits in its group, so each line and each run by hand has its own.
concurrency:
  group: evalbot-nightly-${{ github.event.schedule || github.run_id }}

jobs:
  night:
    name: Replay and draft
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # the history, and the branches of drafts
      issues: write # the tracking issue
      pull-requests: write # review pull requests
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/evalbot@REF
        with:
          working-directory: .
        env:
          EVALBOT_MINUTES: 50 # less than timeout-minutes, to leave time for reporting
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
