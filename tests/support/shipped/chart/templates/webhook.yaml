apiVersion: v1
kind: Service
metadata: {name: tasks}
spec:
  selector: {app: tasks}
  ports: [{port: 443}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: tasks}
spec:
  secretName: tasks-tls
  dnsNames: [tasks.{{ .Release.Namespace }}.svc]
  issuerRef: {name: any}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: tasks
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/tasks}
webhooks:
  - name: default.shipped.killpoint.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: tasks, namespace: {{ .Release.Namespace }}}}
    rules: [{apiGroups: [shipped.killpoint.dev], apiVersions: [v1], resources: [tasks], operations: [CREATE]}]
