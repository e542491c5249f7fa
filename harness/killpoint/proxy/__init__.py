"""The wire between a subject and the API server."""
