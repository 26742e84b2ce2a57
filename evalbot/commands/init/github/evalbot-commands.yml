name: evalbot commands

# These run from the default branch, and never check out a pull request.
on: # zizmor: ignore[dangerous-triggers]
  issue_comment: {types: [created]}
  workflow_run: {workflows: [evalbot], types: [completed]}

permissions: {}

jobs:
  # evalbot obeys only people with write permission, and runs a fork's code in a container.
  command:
    if: >-
      github.event.comment.user.type != 'Bot' && (startsWith(github.event.comment.body, '/eval') ||
      contains(github.event.comment.body, fromJSON('"\n/eval"')))
    # A newcomer cancels whatever waits in its group, so each person has their own.
    concurrency: evalbot-command-${{ github.event.issue.number }}-${{ github.event.comment.user.id }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: {contents: write, issues: write, pull-requests: write, statuses: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: ACTION_WITH_KEYS

  # A fork's job may not write, so this one comments for it. It gets no model's key.
  fork:
    if: >-
      github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'skipped' &&
      (github.event.workflow_run.head_repository.full_name != github.repository ||
      startsWith(github.event.workflow_run.head_branch, 'dependabot/'))
    concurrency: evalbot-fork-${{ github.event.workflow_run.head_sha }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions: {actions: read, contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: ACTION
