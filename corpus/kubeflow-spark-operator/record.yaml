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
sweeps:
  - name: submission
    options: --only application --faults kill-before@6 --patience 5
    finds:
      false-failure SparkApplication/sum: submitted-twice
  - name: whole
    whole: true
    options: --only application
    finds:
      false-failure SparkApplication/sum: submitted-twice
