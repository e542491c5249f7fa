"""A small batch orchestrator that is safe to kill at any write.

Start with `submit.py` (the client) or `controller.py` (the operator). Three rules explain both:

- Everything is born with its owner, so the garbage collector finishes what a dead process cannot.
- The driver is born behind a scheduling gate, which opens only when all that it needs exists.
- Names are fixed and decisions rest on fresh reads, so doing it all again is always safe.
"""
