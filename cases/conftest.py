"""Lets `pytest cases --target T` run the suite."""

pytest_plugins = ["conformance.pytest_plugin"]
