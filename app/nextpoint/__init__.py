"""Bayesian optimisation as a service."""
