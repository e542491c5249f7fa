# Its driver runs as a process, so that it replaces a lost executor.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: sum
  labels: {kueue.x-k8s.io/queue-name: "{queue}"}
spec:
  type: Python
  mode: cluster
  image: executor
  sparkVersion: 4.3.0
  mainApplicationFile: local:/proc/self/cwd/../spark/application.py
  driver: {image: driver, cores: 1, memory: 512m, serviceAccount: spark-operator-spark}
  executor: {cores: 1, memory: 512m, instances: 1}
