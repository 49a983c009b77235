"""SavedModel and TFLite: writing, checking and running them."""
