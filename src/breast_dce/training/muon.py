"""The Muon optimiser (Jordan et al., 2024) for convolutions. torch's own takes only matrices."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

_LEAST_SIDE = 24
_MOMENTUM, _SQUARES = 0.85, 0.99
_ADAM_FACTOR = 5.0
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Steps large weights along their orthogonalised momentum, and biases and thin layers as Adam does.

    A small network then learns in far fewer steps than with Adam alone.
    """

    def __init__(self, groups: list[dict[str, Any]], learning_rate: float) -> None:
        super().__init__(groups, {"lr": learning_rate, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        # With few samples in a step, one odd sample must not outweigh those before it.
        nn.utils.clip_grad_norm_([parameter for group in self.param_groups for parameter in group["params"]], 1)
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.sub_(self._direction(parameter, parameter.grad), alpha=group["lr"])

    def _direction(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[parameter]
        if not state:
            state.update(step=torch.zeros(()), mean=torch.zeros_like(parameter), squares=torch.zeros_like(parameter))
        state["step"] += 1
        mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        if parameter.ndim > 1 and min(parameter.shape[:2]) >= _LEAST_SIDE:
            matrix = gradient.lerp(mean, _MOMENTUM).reshape(len(parameter), -1)
            return 0.3 * max(matrix.shape) ** 0.5 * _orthogonalised(matrix).view(parameter.shape)
        steps = float(state["step"])
        squares = state["squares"].lerp_(gradient.square(), 1 - _SQUARES) / (1 - _SQUARES**steps)
        return _ADAM_FACTOR * mean / (1 - _MOMENTUM**steps) / (squares.sqrt() + 1e-8)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Bring all singular values near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    matrix, (a, b, c) = matrix / (matrix.norm() + 1e-12), _NEWTON_SCHULZ
    # The steps are gathered on the small square, so that the wide matrix is multiplied only twice.
    gram, identity = matrix @ matrix.T, torch.eye(len(matrix), device=matrix.device)
    product = identity
    for _ in range(5):
        factor = a * identity + b * gram + c * gram @ gram
        gram, product = factor @ gram @ factor, factor @ product
    return product @ matrix
