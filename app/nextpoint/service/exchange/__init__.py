"""Trials in and out as table files, and whole experiments as JSON. The `_jobs` modules run in the upload lane."""
