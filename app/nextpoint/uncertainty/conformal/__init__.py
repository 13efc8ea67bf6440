"""Split conformal prediction: thresholds on a score, and the sets and intervals that they give."""
