"""BoTorch acquisition functions: utilities, and the weights that multiply them. Each is a logarithm in the end."""
