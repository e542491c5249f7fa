apiVersion: v1
kind: Pod
metadata:
  name: sum
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  restartPolicy: Never
  containers:
    - {name: main, image: busybox, resources: {requests: {cpu: "1"}}}
