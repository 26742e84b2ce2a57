name: evalbot commands

# This runs from the default branch, with secrets. evalbot obeys only people with write permission,
# and never checks out a pull request. A fork's code runs in a container, at a SHA that they name.
on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]

permissions: {}

jobs:
  command:
    name: /eval
    if: >-
      github.event.comment.user.type != 'Bot' && (
        startsWith(github.event.comment.body, '/eval') ||
        contains(github.event.comment.body, fromJSON('"\n/eval"'))
      )
    # A newcomer cancels whatever waits in its group. So the group is the job's, which an ordinary
    # comment skips, and each person has their own.
    concurrency:
      group: evalbot-command-${{ github.event.issue.number }}-${{ github.event.comment.user.id }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # what commands commit
      issues: write # answers on the tracking issue
      pull-requests: write # answers, the comment, and new pull requests
      statuses: write # the `evalbot` status
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/evalbot@REF
        with:
          working-directory: .
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
