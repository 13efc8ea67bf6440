"""What workers do with trials: ask, report, tell and hold leases."""
