"""The speed benchmark: `python -m tools.speed DATA_FOLDER`."""
