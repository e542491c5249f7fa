"""The compatibility report: many runs in one matrix."""
