"""Settings of the whole process, which only the command may make: under pytest the process is the user's."""

import gc
import importlib
import os


def load_engine() -> None:
    """Import all that runs trials, in about two thirds of the usual time."""
    gc.disable()
    # aiohttp reads the system's certificates twice, for defaults that killpoint never uses.
    saved = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        importlib.import_module("aiohttp")
    finally:
        del os.environ["SSL_CERT_FILE"]
        os.environ |= {} if saved is None else {"SSL_CERT_FILE": saved}
    importlib.import_module("killpoint.run")
    gc.freeze()
    gc.set_threshold(20_000)  # parsed JSON is many objects and no cycles
    gc.enable()
