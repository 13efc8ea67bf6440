"""The surrogates, and the models of failure and of cost. All are BoTorch models on rows of the unit cube."""
