title: Kubeflow's spark-operator
version: 2.6.1
about: >-
  It is installed from its own chart, with its webhooks, and runs the spark-submit of pyspark 4.3.0. That needs Java 17
  or later.
install:
  pip: [pyspark==4.3.0]
  module: github.com/kubeflow/spark-operator/v2@v$VERSION
  build: {spark-operator: ./cmd/operator}
  env: {SPARK_HOME: $SITE/pyspark}
command: sweep --subject subject.yaml --install $SOURCE/charts/spark-operator-chart
bugs:
  submitted-twice:
    reports: {kubeflow/spark-operator#2788: "https://github.com/kubeflow/spark-operator/issues/2788"}
    what: After a kill during a submission it submits again, and fails a job whose driver runs.
    cause: >-
      `reconcileNewSparkApplication` writes the status only after the submission, and `submitSparkApplication` takes
      the driver that already exists for a failed one.
    seen: The second create of the driver gets 409, and the state goes to `FAILED` while the first driver is still there.
    rate: 10
  stays-invalidating:
    what: If one delete fails after an update, the application stays `INVALIDATING`, and the update never takes effect.
    cause: >-
      `reconcileInvalidatingSparkApplication` only logs the error of `deleteSparkResources`, and does not ask to be
      called again.
    seen: No write follows the refused delete, and the old driver runs on.
    rate: 10
  stays-pending-rerun:
    what: After a kill during the submission that follows an update, the application stays `PENDING_RERUN`.
    cause: >-
      `reconcilePendingRerunSparkApplication` waits for the old driver to go, and takes the new one for it. Nothing
      deletes that one.
    seen: The restarted operator writes nothing, and the driver stays Pending without its ConfigMaps.
    rate: 10
sweeps:
  - name: update
    options: --only application --update larger.yaml --faults kill-after@create:Pod,reject=500@delete:Pod --patience 10
    finds:
      false-failure SparkApplication/sum: submitted-twice
      other-status SparkApplication/sum: stays-invalidating
      never-made Service/sum-*-driver-svc: stays-pending-rerun
  - name: whole
    whole: true
    options: --only application
    finds:
      false-failure SparkApplication/sum: submitted-twice
