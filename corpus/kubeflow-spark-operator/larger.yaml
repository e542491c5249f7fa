apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: sum
spec:
  type: Scala
  mode: cluster
  image: spark
  sparkVersion: 4.3.0
  mainClass: example.Sum
  mainApplicationFile: local:///opt/sum.jar
  driver: {cores: 2, memory: 512m, serviceAccount: spark-operator-spark}
  executor: {cores: 1, memory: 512m, instances: 1}
