"""Uploaded predictions, and what is fitted to them."""
