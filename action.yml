name: evalbot
description: Replays the evals that a pull request touches, and says what it broke.
branding:
  icon: check-circle
  color: green

inputs:
  token:
    description: Fetches the base, and writes the comment, the status and what commands commit.
    default: ${{ github.token }}
  working-directory:
    description: The folder that holds evalbot.yaml, workflows/ and evals/.
    default: .
  name:
    description: >-
      Gives this check a comment of its own and the status `evalbot/NAME`.
      Set it when a repository has several evalbot folders.
    default: ""
  cache:
    description: Whether to keep model replies, footprints and the installation in the Actions cache, `true` or `false`.
    default: "true"
  upload-html:
    description: >-
      Whether to upload the HTML page as an artifact, `true` or `false`. It holds prompts, replies
      and tool calls. A public repository never uploads one with the answers of live tools.
    default: "true"
  shard:
    description: >-
      This job's part of a matrix, as `I/N` from 1. It leaves its report as an artifact, and
      neither comments nor sets the status.
    default: ""
  merge:
    description: "`true` in the job that merges the shards' reports, comments and sets the status."
    default: "false"
  python:
    description: The path of a Python 3.11 to 3.13 with pip, to run on in place of one from setup-python.
    default: ""

outputs:
  gate:
    description: "`passed`, `failed` or `error`; `skipped` where the event left nothing to check."
    value: ${{ steps.evalbot.outputs.gate }}
  passed:
    description: The number of evals that passed.
    value: ${{ steps.evalbot.outputs.passed }}
  failed:
    description: The number of evals that failed, whether or not they block.
    value: ${{ steps.evalbot.outputs.failed }}
  errors:
    description: The number of evals that could not be evaluated.
    value: ${{ steps.evalbot.outputs.errors }}
  skipped:
    description: The number of evals that were stale, orphaned, drafts or turned off.
    value: ${{ steps.evalbot.outputs.skipped }}
  json:
    description: The path of the JSON report.
    value: ${{ steps.evalbot.outputs.json }}
  markdown:
    description: The path of the comment's Markdown.
    value: ${{ steps.evalbot.outputs.markdown }}
  junit:
    description: The path of the JUnit XML.
    value: ${{ steps.evalbot.outputs.junit }}
  html:
    description: The path of the HTML page.
    value: ${{ steps.evalbot.outputs.html }}

runs:
  using: composite
  steps:
    - name: Find a Python
      id: python
      if: inputs.python == ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.13"
        # The job's later steps keep the Python that they had.
        update-environment: false

    # Here and below, -I keeps the checkout and the job's PYTHONPATH out of Python's imports.
    - name: Plan the installation
      id: plan
      shell: bash
      env:
        PYTHON: ${{ inputs.python || steps.python.outputs.python-path }}
        CACHE: ${{ inputs.cache }}
        MERGE: ${{ inputs.merge }}
        UPLOAD_HTML: ${{ inputs.upload-html }}
      run: |
        for input in "cache=$CACHE" "merge=$MERGE" "upload-html=$UPLOAD_HTML"; do
          if [[ ${input#*=} != true && ${input#*=} != false ]]; then
            echo "::error title=evalbot::The ${input%%=*} input takes true or false."
            exit 2
          fi
        done
        # A job that may commit never runs code from the cache. A pull request saves no installation,
        # which only it could use. GitHub lets a comment's job save nothing.
        case $CACHE-$GITHUB_EVENT_NAME in
          true-pull_request | true-merge_group) installation=read replies=write ;;
          true-push) installation=write replies=write ;;
          true-schedule | true-workflow_dispatch) installation=fill replies=write ;;
          true-issue_comment) installation= replies=read ;;
          *) installation= replies= ;;
        esac
        # Away from a hosted runner's own folder, setup-python's builds do not find their library.
        libraries=
        if compgen -G "${PYTHON%/*}/../lib/libpython3*.so*" >/dev/null; then
          libraries=$(cd "${PYTHON%/*}/../lib" && pwd)
          export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        fi
        source=$GITHUB_ACTION_PATH
        # The copy that `evalbot init` puts into a repository has the source in one file.
        if [[ -f $source/evalbot.archive ]]; then
          source=$RUNNER_TEMP/evalbot-source
          rm -rf "$source"
          "$PYTHON" -I -S -m zipfile --extract "$GITHUB_ACTION_PATH/evalbot.archive" "$source"
        fi
        key=$("$PYTHON" -I -S "$source/scripts/installation_key.py")
        stamp=$RUNNER_TEMP/evalbot-venv/key
        if [[ -f $stamp && $(<"$stamp") == "$key" ]]; then
          key= installation=
        fi
        printf '%s\n' "key=$key" "installation=$installation" "replies=$replies" \
          "libraries=$libraries" "source=$source" >>"$GITHUB_OUTPUT"

    - name: Restore the installation
      id: kept
      if: steps.plan.outputs.installation != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/evalbot-venv
        key: ${{ steps.plan.outputs.key }}
        lookup-only: ${{ steps.plan.outputs.installation == 'fill' }}

    - name: Install evalbot
      id: install
      if: >-
        steps.plan.outputs.installation == 'fill' ||
        steps.plan.outputs.key != '' && steps.kept.outputs.cache-hit != 'true'
      shell: bash
      env:
        PYTHON: ${{ inputs.python || steps.python.outputs.python-path }}
        KEY: ${{ steps.plan.outputs.key }}
        SOURCE: ${{ steps.plan.outputs.source }}
        LIBRARIES: ${{ steps.plan.outputs.libraries }}
        IS_WANTED: ${{ steps.plan.outputs.installation != 'read' && steps.kept.outputs.cache-primary-key != '' && steps.kept.outputs.cache-hit != 'true' }}
      # Fetching uv and letting it install takes a fraction of pip's time. evalbot needs no build.
      run: |
        cd "$RUNNER_TEMP"
        venv=$RUNNER_TEMP/evalbot-venv
        if [[ $LIBRARIES ]]; then
          export LD_LIBRARY_PATH=$LIBRARIES${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        fi
        "$PYTHON" -I -m venv --clear --without-pip "$venv"
        "$PYTHON" -I -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
          --no-cache-dir --no-compile --no-deps --upgrade --target evalbot-uv \
          "$(grep '^uv==' "$SOURCE/constraints.txt")"
        evalbot-uv/bin/uv pip install --quiet --no-cache --system-certs --python "$venv/bin/python" \
          --constraints "$SOURCE/constraints.txt" --requirements "$SOURCE/pyproject.toml"
        cp -R "$SOURCE/evalbot" "$venv"/lib/python*/site-packages/
        # In the interpreter's own place, since evalbot starts it again with an empty environment.
        if [[ $LIBRARIES ]]; then
          real=$(readlink -f "$venv/bin/python")
          rm "$venv/bin/python"
          printf '#!%s -p\nLD_LIBRARY_PATH=%q${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec -a "$0" %q "$@"\n' \
            "$BASH" "$LIBRARIES" "$real" >"$venv/bin/python"
          chmod +x "$venv/bin/python"
        fi
        echo "$KEY" >"$venv/key"
        echo "save=$IS_WANTED" >>"$GITHUB_OUTPUT"

    - name: Restore model replies
      id: replies
      if: steps.plan.outputs.replies != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/evalbot-cache
        # A key is written once, so each run has its own and starts from the newest.
        key: evalbot-replies-${{ inputs.name }}--${{ inputs.shard }}--${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          evalbot-replies-${{ inputs.name }}--${{ inputs.shard }}--
          evalbot-replies-${{ inputs.name }}--

    - name: Download the shards' reports
      if: inputs.merge == 'true'
      # evalbot then names what is missing, in the status too.
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: evalbot-*--shard-*
        merge-multiple: true
        path: ${{ runner.temp }}/evalbot-shards

    - name: Run evalbot
      id: evalbot
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        EVALBOT_NAME: ${{ inputs.name }}
        EVALBOT_FOLDER: ${{ inputs.working-directory }}
        EVALBOT_SHARD: ${{ inputs.shard }}
        EVALBOT_MERGE: ${{ inputs.merge == 'true' && format('{0}/evalbot-shards', runner.temp) || '' }}
        # Outside the checkout, so that a pull request cannot commit replies of its own making.
        EVALBOT_CACHE_DIR: ${{ runner.temp }}/evalbot-cache
      # Without `exec`, the signals of a cancelled job would reach the shell alone.
      run: exec "$RUNNER_TEMP/evalbot-venv/bin/python" -I -m evalbot -C "${EVALBOT_FOLDER:-.}" github

    # For the job that may write: the one that merges shards, or `workflow_run` after a fork's.
    - name: Upload the report
      if: always() && steps.evalbot.outputs.artifact != ''
      # GitHub Enterprise Server has no such artifacts, and the job that reads them says so.
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.evalbot.outputs.artifact-name }}
        path: ${{ steps.evalbot.outputs.artifact }}
        overwrite: true
        retention-days: 30

    - name: Upload the page
      id: page
      if: always() && inputs.upload-html == 'true' && steps.evalbot.outputs.page-name != ''
      # GitHub Enterprise Server has no such artifacts, and the verdict needs no page.
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        # Unzipped, it takes its file's name; but `overwrite` still goes by this one.
        name: ${{ steps.evalbot.outputs.page-name }}
        path: ${{ steps.evalbot.outputs.html }}
        archive: false
        overwrite: true
        retention-days: 30

    - name: Link to the page
      if: always() && steps.page.outputs.artifact-url != ''
      shell: bash
      env:
        URL: ${{ steps.page.outputs.artifact-url }}
      run: echo "[All results and transcripts, as one page]($URL)" >>"$GITHUB_STEP_SUMMARY"

    - name: Save model replies
      if: always() && steps.plan.outputs.replies == 'write' && steps.evalbot.outputs.new-replies == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/evalbot-cache
        key: ${{ steps.replies.outputs.cache-primary-key }}

    # Last, so that it holds the bytecode of what the run imported.
    - name: Save the installation
      if: always() && steps.install.outputs.save == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/evalbot-venv
        key: ${{ steps.plan.outputs.key }}
