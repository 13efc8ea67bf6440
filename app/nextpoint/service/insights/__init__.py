"""What an experiment has found: predictions, the best point, the Pareto front, an integral."""
