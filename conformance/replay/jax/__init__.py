"""A JAX function's steps, as its jaxpr has them."""
