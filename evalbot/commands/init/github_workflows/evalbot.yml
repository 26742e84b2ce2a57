name: evalbot

# No `paths` filter: a required check that never starts would stay pending.
on:
  pull_request:
  merge_group:
  # The default branch leaves replies and footprints, with which pull requests replay less.
  push:
    branches: [main, master]

permissions: {}

concurrency:
  group: evalbot-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read # to fetch the base
      pull-requests: write # the comment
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
