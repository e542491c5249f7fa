"""What happens in a trial, apart from its faults."""
