"""Recording the steps of a user's torch or JAX function, and replaying them in double precision.

This is how a function that casts, or that uses captured tensors, becomes a reference. `checks/recorded.py` has the
interface. Each module here imports its framework, so none is loaded until a function needs it.
"""
