# evalbot's command line, for CI systems other than GitHub Actions. See docs/ci.md.
# BASE is any Debian image with Python 3.11 to 3.13.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
COPY action.yml constraints.txt pyproject.toml README.md LICENSE /source/
COPY scripts/installation_key.py /source/scripts/
COPY evalbot /source/evalbot
RUN python3 -m venv /opt/evalbot \
    && install="/opt/evalbot/bin/pip install --no-cache-dir --constraint /source/constraints.txt" \
    && $install hatchling \
    && $install --no-build-isolation "/source[mcp]"

FROM ${BASE}
RUN if ! command -v git >/dev/null; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends git ca-certificates \
        && rm -rf /var/lib/apt/lists/*; \
    fi
# A mounted checkout belongs to a user of the host, which git would otherwise refuse.
RUN git config --system safe.directory '*'
COPY --from=build /opt/evalbot /opt/evalbot
RUN ln -s /opt/evalbot/bin/evalbot /usr/local/bin/evalbot
WORKDIR /repo
ENTRYPOINT ["evalbot"]
CMD ["--help"]
