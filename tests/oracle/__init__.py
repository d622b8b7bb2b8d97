"""The proof that the references and checks are right. `python -m tests.oracle` runs all of it."""
