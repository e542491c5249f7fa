"""Jobs, steps, events and histories: data and pure functions, with no I/O."""
