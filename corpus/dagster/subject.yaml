# Dagster's PipesK8sClient, by the `python` on PATH: pip install dagster-k8s==0.29.27
schema: 1
name: dagster
version: 0.29.27
jobs:
  - name: pipes
    with: none
    in-cluster: true
    command: python asset.py {namespace}
    env: {DAGSTER_DISABLE_TELEMETRY: "1"}
