"""Metrics, calibration, explanations and the report, on arrays and callables. No Keras."""
