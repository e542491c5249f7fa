"""Reading and installing manifests, CRDs and charts."""
