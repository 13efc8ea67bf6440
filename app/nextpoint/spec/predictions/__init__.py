"""Requests and replies about uploaded predictions: scores, calibrators, conformal predictors, the bootstrap."""
