apiVersion: v1
kind: ServiceAccount
metadata: {name: tasks}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tasks}
rules:
  - {apiGroups: [shipped.killpoint.dev], resources: [tasks], verbs: ["*"]}
  - {apiGroups: [""], resources: [configmaps], verbs: ["*"]}
  - {apiGroups: [""], resources: [pods], verbs: {{ toJson .Values.podVerbs }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tasks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tasks}
subjects: [{kind: ServiceAccount, name: tasks, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tasks}
spec:
  selector: {matchLabels: {app: tasks}}
  template:
    metadata: {labels: {app: tasks}}
    spec:
      serviceAccountName: tasks
      volumes: [{name: certificate, secret: {secretName: tasks-tls}}]
      containers:
        - {name: controller, image: example.com/tasks:1, command: [/manager, controller]}
        - name: webhook
          image: example.com/tasks:1
          args: [webhook, /etc/tasks/tls]
          volumeMounts: [{name: certificate, mountPath: /etc/tasks/tls}]
          readinessProbe: {tcpSocket: {port: 443}}
        - {name: metrics, image: example.com/sidecar:1}
