"""A run: its sweeps, their plans and the pool of trials."""
