# Kubeflow's spark-operator from its own chart, which --install names, with the real spark-submit.
schema: 1
name: kubeflow-spark-operator
version: 2.6.1
jobs:
  - name: application
    with: none
    images: {"*spark-operator*": spark-operator}
    env: &quick-jvm
      JAVA_TOOL_OPTIONS: -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
    apply: job.yaml
    roles:
      driver: spark-role=driver
  - name: kueue
    with: kueue
    scheduler-config: {kueue: kueue.yaml}
    images: {"*spark-operator*": spark-operator, driver: ../spark/entrypoint.sh}
    env: *quick-jvm
    apply: job-kueue.yaml
    roles:
      driver: spark-role=driver
      executors: spark-role=executor
