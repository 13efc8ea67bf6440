"""What a model can say beyond predictions: a job for each route."""
