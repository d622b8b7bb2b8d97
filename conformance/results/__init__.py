"""The results file: JSON Lines, with a header, a line for each case and target, and an end mark."""
