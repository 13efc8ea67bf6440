"""What a model can say beyond predictions. Each module but `reading` holds the job of the route that it is named for."""
