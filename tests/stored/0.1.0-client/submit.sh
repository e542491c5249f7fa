# Makes three ConfigMaps before the pod that is to own them, and never rolls back.
set -e
random=settings-$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')
kubectl create configmap "$random" --from-literal=threads=4
kubectl create configmap job-k8sconf --from-literal=master=local
generated=$(echo '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"generateName":"scratch-"}}' |
  kubectl create --validate=false -f - -o 'jsonpath={.metadata.name}')
uid=$(kubectl run driver --image=busybox --labels=role=driver -o 'jsonpath={.metadata.uid}')
owner='{"apiVersion":"v1","kind":"Pod","name":"driver","uid":"'$uid'"}'
for name in "$random" job-k8sconf "$generated"; do
  kubectl patch configmap "$name" -p '{"metadata":{"ownerReferences":['"$owner"']}}'
done
