"""A torch function's steps, as the dispatcher sees them."""
