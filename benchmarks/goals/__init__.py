"""Several objectives and outcome constraints, beside Ax and Optuna."""
