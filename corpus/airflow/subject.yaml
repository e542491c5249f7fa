# Airflow's KubernetesPodOperator and KubernetesJobOperator, by the `airflow` on PATH. pip may backtrack for hours here.
#
#   uv pip install apache-airflow==3.3.2 apache-airflow-providers-cncf-kubernetes==12.0.0
#   export AIRFLOW_HOME=$(mktemp -d) && airflow db migrate
#
# `airflow dags test` fails if its task does. `airflow tasks test` always exits with 0, and would need an `outcome`.
schema: 1
name: airflow
version: 3.3.2
jobs:
  - name: pod
    with: none
    in-cluster: true
    command: sh -eu run.sh pod
    env: &env
      NAMESPACE: "{namespace}"
      AIRFLOW__CORE__LOAD_EXAMPLES: "False"
  - name: job
    with: none
    in-cluster: true
    command: sh -eu run.sh job
    env: *env
