"""killpoint finds what a Kubernetes batch client leaves behind when it dies halfway.

The `killpoint` command and the pytest plugin's options are its public interface. Every module of
this package is private.
"""
