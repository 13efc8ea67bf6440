"""Whether a model's uncertainty holds, and the correction of its intervals when it does not."""
