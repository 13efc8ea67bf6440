"""Closed forms on arrays, as steps that autograd can differentiate through.

For the small matrices of a round, torch's cost per operation outweighs the arithmetic several times.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpoint.space.axes import Array

Pullback = Callable[..., Sequence[Array]]
"""From the gradient by each output to the gradient by each input."""
ClosedForm = Callable[..., tuple[Sequence[Array], Pullback]]


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: ClosedForm, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs, ctx.pullback = function(*(each.detach().numpy() for each in inputs))
        return _tensors(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("a closed form has no second derivatives")
        return None, *_tensors(ctx.pullback(*(each.numpy() for each in gradients)))


def closed_form(function: ClosedForm, *inputs: Tensor) -> tuple[Tensor, ...]:
    """`function` takes the inputs as arrays, and returns its outputs and their pullback."""
    return _Step.apply(function, *inputs)


def _tensors(arrays: Sequence[Array]) -> tuple[Tensor, ...]:
    return tuple(torch.from_numpy(np.asarray(each)) for each in arrays)
