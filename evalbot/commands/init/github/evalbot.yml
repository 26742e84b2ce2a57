name: evalbot

# No `paths` filter: a required check that never starts would stay pending.
on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  merge_group:
  # The default branch leaves replies and footprints, with which pull requests replay less.
  push:
    branches: [main, master]

jobs:
  replay:
    # Of the edits, only another base needs a check. Gitea calls that `ref`.
    if: github.event.action != 'edited' || github.event.changes.base || github.event.changes.ref
    concurrency:
      group: evalbot-${{ github.event.pull_request.number || github.ref }}
      cancel-in-progress: true
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: ACTION_WITH_KEYS
