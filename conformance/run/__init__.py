"""Running cases: the parent's side of the workers, and the pool of processes that feeds them."""
