"""Making models from models: choosing, averaging, distilling, shrinking, retraining."""
