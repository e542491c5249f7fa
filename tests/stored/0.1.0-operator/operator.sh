# Adopts a ConfigMap late, takes job-k8sconf as proof that all is done, and can start a second worker.
set -e
until uid=$(kubectl get task job -o 'jsonpath={.metadata.uid}' 2>/dev/null); do sleep 0.2; done
owners='"ownerReferences":[{"apiVersion":"example.com/v1","kind":"Task","name":"job","uid":"'$uid'"}]'
create() { echo '{"apiVersion":"v1",'"$1"'}' | kubectl create --validate=false -f -; }
if ! kubectl get configmap job-k8sconf >/dev/null 2>&1; then
  random=settings-$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')
  kubectl create configmap "$random" --from-literal=threads=4
  kubectl patch configmap "$random" -p '{"metadata":{'"$owners"'}}'
  create '"kind":"Pod","metadata":{"generateName":"worker-",'"$owners"'},
    "spec":{"containers":[{"name":"main","image":"busybox"}]}'
  create '"kind":"ConfigMap","metadata":{"name":"job-k8sconf",'"$owners"'}'
  kubectl patch task job --subresource=status --type=merge -p '{"status":{"phase":"Running"}}'
fi
exec sleep 600
