"""The surrogates and acquisitions that an experiment may choose. docs/choosing.md describes each.

A *process* is one Gaussian belief about the function: an exact GP, a sparse one, or a network's last layer.
A `Surrogate` averages one or more of them, one for each draw of the hyperparameters.
"""

from nextpoint.engine.toolbox.strategy import Toolbox

__all__ = ["Toolbox"]
