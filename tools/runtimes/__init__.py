"""The exports' benchmark: `python -m tools.runtimes DATA RELEASED`."""
