"""A few of the programs that `make verdicts` sweeps."""

import subprocess
import sys
from pathlib import Path


def test_generated_programs_get_true_verdicts(tmp_path):
    command = [
        sys.executable,
        Path(__file__).with_name("verdicts.py"),
        "0-3,18,19",
        "--out",
        tmp_path / "out",
    ]
    swept = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert swept.returncode == 0, swept.stdout + swept.stderr
    assert "6 programs, 3 with a bug" in swept.stdout
    assert "False alarms: 0. Misses: 0. No answer: 0." in swept.stdout
