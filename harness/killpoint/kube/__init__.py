"""The Kubernetes API: a client, selectors, credentials, and small questions about objects."""
