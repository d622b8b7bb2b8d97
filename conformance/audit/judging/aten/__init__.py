"""Judging one call of a torch op, as the dispatcher sees it. Each module here imports torch."""
