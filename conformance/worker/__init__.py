"""The code that runs beside a framework. It is sent as source, and needs only Python 3.9, NumPy and the framework."""
