"""How much less an answer costs with a fidelity, a budget or related experiments."""
