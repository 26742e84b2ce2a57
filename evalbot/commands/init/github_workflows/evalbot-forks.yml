name: evalbot forks

# A fork's job may not write, so this one comments for it. It gets no secrets, runs nothing of the
# pull request's, and reads that job's report as untrusted data.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [evalbot]
    types: [completed]

permissions: {}

jobs:
  report:
    name: Report
    if: >-
      github.event.workflow_run.event == 'pull_request' && (
        github.event.workflow_run.head_repository.full_name != github.repository ||
        startsWith(github.event.workflow_run.head_branch, 'dependabot/')
      )
    concurrency:
      group: evalbot-fork-${{ github.event.workflow_run.head_sha }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # that job's report
      contents: read # to see what the change touches
      pull-requests: write # the comment
      statuses: write # the `evalbot` status
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/evalbot@REF
        with:
          working-directory: .
