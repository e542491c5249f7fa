name: killpoint
description: Kills a Kubernetes batch client or operator at each of its writes, and fails if anything is left behind.

inputs:
  subject:
    description: The subject file.
    required: true
  known-failures:
    description: The file of accepted findings.
    default: ""
  command:
    description: "`run` for the conformance suites, or `sweep`."
    default: run
  arguments:
    description: More options, split at spaces, such as `--cluster kind`.
    default: ""
  artifact:
    description: The name of the artifact with the report. Each job of a matrix needs its own.
    default: killpoint-report

runs:
  using: composite
  steps:
    # The subject must still find the job's own Python, so this one stays off PATH. Away from GitHub's own
    # runners it then cannot find libpython, so each step that runs it adds that folder.
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.13"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        WANTED: ${{ inputs.artifact }} ${{ inputs.command }} ${{ inputs.arguments }}
      run: |
        export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${PYTHON%/bin/*}/lib"
        root="$GITHUB_ACTION_PATH/../../.."
        make -C "$root" install VENV="$RUNNER_TEMP/killpoint"
        echo "pins=$(make --silent --no-print-directory -C "$root" cache-key)" >> "$GITHUB_OUTPUT"
        # The arguments choose the programs, and a cache key may hold no comma.
        echo "wanted=$(sha256sum <<< "$WANTED" | cut -c1-16)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/killpoint
        key: killpoint-${{ runner.arch }}-${{ steps.install.outputs.pins }}-${{ steps.install.outputs.wanted }}-${{ hashFiles(inputs.subject) }}
        restore-keys: killpoint-${{ runner.arch }}-${{ steps.install.outputs.pins }}-
    # Ubuntu forbids the namespaces that pods run in. A self-hosted runner's settings are its owner's to change.
    - if: runner.environment == 'github-hosted'
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - id: gate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        COMMAND: ${{ inputs.command }}
        SUBJECT: ${{ inputs.subject }}
        KNOWN: ${{ inputs.known-failures }}
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ runner.temp }}/${{ inputs.artifact }}
      run: |
        export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${PYTHON%/bin/*}/lib"
        read -ra arguments <<< "$ARGUMENTS"
        "$RUNNER_TEMP/killpoint/bin/killpoint" "$COMMAND" --subject "$SUBJECT" --out "$OUT" \
          ${KNOWN:+--known-failures "$KNOWN"} "${arguments[@]}"
    - id: summary
      if: always()
      shell: bash
      env:
        OUT: ${{ runner.temp }}/${{ inputs.artifact }}
      run: test ! -f "$OUT/report.md" || cat "$OUT/report.md" >> "$GITHUB_STEP_SUMMARY"
    - if: always()
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/${{ inputs.artifact }}
    # A red gate has built the schedulers too.
    - if: ${{ !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/killpoint
        key: ${{ steps.cache.outputs.cache-primary-key }}
