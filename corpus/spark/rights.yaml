apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: spark}
roleRef: {kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: default}]
