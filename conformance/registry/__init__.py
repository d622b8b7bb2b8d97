"""The registry of known gaps, and the verdicts that follow from it."""
