"""Fitting, calibrating, evaluating and tuning the model."""
