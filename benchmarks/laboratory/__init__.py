"""Campaigns in batches of 8 on real laboratory tables, and a library of 100,000 candidates."""
