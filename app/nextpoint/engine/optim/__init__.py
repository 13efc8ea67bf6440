"""Maximising an acquisition function over a search space. Nothing here knows what the acquisition is."""
