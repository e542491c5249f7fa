# Kubeflow's spark-operator from its own chart, with the real spark-submit. It needs Go, and Java 17 or later.
# In this folder:
#
#   go mod download github.com/kubeflow/spark-operator/v2@v2.6.1
#   module=$(go env GOMODCACHE)/github.com/kubeflow/spark-operator/v2@v2.6.1
#   go build -C "$module" -o "$PWD/bin/operator" ./cmd/operator
#   ln -s "$module/charts/spark-operator-chart" chart
#   pip install pyspark==4.3.0
#   export SPARK_HOME=$(find_spark_home.py)
schema: 1
name: kubeflow-spark-operator
version: 2.6.1
jobs:
  - name: application
    with: none
    install: chart
    images: {"*spark-operator*": ./bin/operator}
    env:
      JAVA_TOOL_OPTIONS: -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
    apply: job.yaml
    roles:
      driver: spark-role=driver
