"""What is right: one module for each op, with its SciPy reference and its checks."""
