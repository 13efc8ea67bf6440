"""(definition, history) in; fitted model, suggestions and predictions out. `jobs` is the way in.

Notation. A *point* is a dict in the user's units, and a *row* is its encoding in the unit cube (`nextpoint.space`).
A *latent* value is a result after its `Warp`: standardised, and greater is better, as in BoTorch.
A *gap* is how far a result falls short of the best, in units of the median's. Arrays are `x` and tensors `X`.
"""
