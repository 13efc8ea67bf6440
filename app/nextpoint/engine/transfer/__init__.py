"""Learning from related experiments with a multi-task GP."""
