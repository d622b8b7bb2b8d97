"""Each framework's plumbing: probing, copies, layouts and derivatives. A module names its class `BACKEND`."""
