"""What is run: one module of parameter grids for each op."""
