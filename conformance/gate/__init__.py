"""The gate: verdicts for whole runs, an exit status, and a summary of why."""
