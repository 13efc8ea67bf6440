"""Scores, calibration, conformal prediction and the bootstrap: arrays in, results out."""
