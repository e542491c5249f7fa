apiVersion: example.com/v1
kind: Task
metadata:
  name: job
spec:
  workers: 1
