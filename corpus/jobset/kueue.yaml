integrations:
  frameworks: [jobset.x-k8s.io/jobset]
