# The image in which tests run code steps: Python, Node with Luxon, and git. scripts/test builds it.
ARG BASE=debian:trixie-slim
FROM $BASE
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      ca-certificates git node-luxon nodejs python-is-python3 python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*
