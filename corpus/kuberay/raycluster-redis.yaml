# With fault tolerance the operator holds the cluster by a finalizer, until a Job has cleaned up Redis.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
  annotations: {ray.io/gcs-ft-deletion-timeout: "5"} # releases that know it wait 300 s by default
spec:
  gcsFaultToleranceOptions: {redisAddress: "redis:6379"}
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray
            resources: {requests: {cpu: "1", memory: 1Gi}}
