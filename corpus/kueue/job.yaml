apiVersion: batch/v1
kind: Job
metadata:
  name: sum
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, resources: {requests: {cpu: "1"}}}
