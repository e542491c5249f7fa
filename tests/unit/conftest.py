import pytest

from killpoint.base import redact


@pytest.fixture(autouse=True)
def no_withheld_values(monkeypatch):
    """Those of an earlier test's sweep would be hidden in this test's texts too."""
    monkeypatch.setattr(redact, "_values", redact._Values())
