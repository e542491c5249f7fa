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
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        root="$GITHUB_ACTION_PATH/../../.."
        make -C "$root" install VENV="$RUNNER_TEMP/killpoint"
        echo "pins=$(make --silent --no-print-directory -C "$root" cache-key)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/killpoint
        key: killpoint-${{ steps.install.outputs.pins }}-${{ inputs.artifact }}-${{ hashFiles(inputs.subject) }}
        restore-keys: killpoint-${{ steps.install.outputs.pins }}-
    - id: gate
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SUBJECT: ${{ inputs.subject }}
        KNOWN: ${{ inputs.known-failures }}
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ runner.temp }}/${{ inputs.artifact }}
      run: |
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
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/${{ inputs.artifact }}
    # A red gate has built the schedulers too.
    - if: ${{ !cancelled() && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ~/.cache/killpoint
        key: ${{ steps.cache.outputs.cache-primary-key }}
