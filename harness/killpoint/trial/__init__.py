"""One trial: its subject, its proxy, its faults and the recording of its history."""
