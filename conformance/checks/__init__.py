"""Judging outputs: checks, the numerics they share, and what is expected of a case."""
