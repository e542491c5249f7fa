"""The conformance suites, one file each."""
