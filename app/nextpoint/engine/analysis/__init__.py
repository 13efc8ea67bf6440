"""What can be read off the fitted models: predictions, recommendations, advice, importance and checks."""
