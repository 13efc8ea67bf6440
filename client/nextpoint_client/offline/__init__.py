"""Applying a calibrator or a conformal predictor with NumPy alone. The server answers with this same code."""

MAGNITUDE = 1e50
"""No number may be larger. It keeps a squared error over a squared standard deviation inside a float."""
