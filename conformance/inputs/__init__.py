"""Making a case's inputs from its id."""
