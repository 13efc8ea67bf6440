"""Uploaded predictions, calibrators, conformal predictors and the bootstrap."""

from nextpoint_client.predictions.collections import Calibrators, ConformalPredictors, Uploads, bootstrap

__all__ = ["Calibrators", "ConformalPredictors", "Uploads", "bootstrap"]
