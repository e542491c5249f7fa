apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
spec:
  runPolicy: {cleanPodPolicy: All, backoffLimit: 0}
  pytorchReplicaSpecs:
    Master: &replicas
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - {name: pytorch, image: busybox, command: [sleep, "600"]}
    Worker: *replicas
