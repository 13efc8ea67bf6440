"""Choosing the fidelity of each trial by what it teaches of the optimum at the target fidelity, for its cost."""
