"""What the trials of a run share: the cluster, its schedulers, the observer and the clock."""
