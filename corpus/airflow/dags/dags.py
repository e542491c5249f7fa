"""Two Dags of one task each. The first runs a pod, and the second a Job."""

import os

from airflow.providers.cncf.kubernetes.operators.job import KubernetesJobOperator
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG

TASK = {"task_id": "pi", "image": "busybox", "cmds": ["echo", "3.14"], "namespace": os.environ["NAMESPACE"]}

with DAG("pod"):
    KubernetesPodOperator(name="pi", startup_check_interval_seconds=1, **TASK)

with DAG("job"):
    KubernetesJobOperator(name="pi", parallelism=1, **TASK)
