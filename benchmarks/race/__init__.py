"""The race: how good an optimum each method finds in a given number of evaluations."""
