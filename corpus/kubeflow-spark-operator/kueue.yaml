integrations:
  frameworks: [sparkoperator.k8s.io/sparkapplication]
featureGates: {SparkApplicationIntegration: true}
