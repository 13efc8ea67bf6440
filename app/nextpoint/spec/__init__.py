"""What experiments, trials and replies are. No torch, no SQL."""
