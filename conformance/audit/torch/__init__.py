"""The audit of a torch program: its ops at the dispatcher, its compiled functions and its Triton launches."""
