"""The simulated kubelet of the local cluster."""
