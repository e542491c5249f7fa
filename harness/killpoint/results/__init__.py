"""Verdicts, findings, known failures, and the folder in which a run is stored."""
