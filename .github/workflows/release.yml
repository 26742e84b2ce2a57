# Run by hand on main, once CHANGELOG.md and `__version__` are ready. Publishes to no package index.
name: Release

on: workflow_dispatch

permissions: {}

concurrency: release

jobs:
  release:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the tag and the release
      packages: write # the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/test-installs
      - name: Build the wheel and the image
        run: |
          tag=v$(.venv/bin/evalbot --version)
          .venv/bin/uv build --build-constraints constraints.txt
          docker build --tag evalbot --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          echo "TAG=$tag" >>"$GITHUB_ENV"
      - name: Tag and publish
        env:
          GH_TOKEN: ${{ github.token }}
          REGISTRY: ${{ vars.IMAGE_REGISTRY }}
        # The release comes first, since it refuses a version that is out already.
        run: |
          gh release create "$TAG" dist/* --target "$GITHUB_SHA" --generate-notes
          if [[ $REGISTRY ]]; then
            image=$REGISTRY/${GITHUB_REPOSITORY,,}:$TAG
            docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
            docker tag evalbot "$image"
            docker push "$image"
          fi
