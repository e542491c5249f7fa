# The second Job is made only once the first is ready, so its pod comes well after the admission.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  labels: {kueue.x-k8s.io/queue-name: "{queue}"}
spec:
  replicatedJobs:
    - name: leader
      template: &job
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: busybox, resources: {requests: {cpu: "1"}}}
    - name: workers
      dependsOn: [{name: leader, status: Ready}]
      template: *job
