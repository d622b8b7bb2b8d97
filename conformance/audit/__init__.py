"""Judging the calls of a running program on their real operands."""
