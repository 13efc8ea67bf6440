"""Processes that run heavy jobs away from the server. Jobs are named, so the server never imports them."""
