"""What a model and an export both do, and loading exports. Imports no Keras."""
