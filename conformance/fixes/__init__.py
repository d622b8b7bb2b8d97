"""Drop-in workarounds for known gaps: `from conformance.fixes.torch import lstsq`.

Each has the signature of the function that it replaces, keeps dtype, device and gradients, and calls the framework's
own code where that is safe. A module imports only the framework that it repairs, and patches nothing.
"""
