"""Arrays to tensors and back, and the loss on an outcome. Each function imports torch itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from steadfit.errors import InputError
from steadfit.table.cells import Array


def tensor(array: np.ndarray, device: Any) -> Array:
    """Return the array as a tensor on the device, float32 if it holds floats."""
    import torch

    dtype = np.float32 if array.dtype.kind == "f" else array.dtype
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


def trainable(weights: Mapping[str, np.ndarray], device: Any) -> dict[str, Array]:
    """Return copies of the weights as tensors that record gradients."""
    return {name: tensor(value.copy(), device).requires_grad_() for name, value in weights.items()}


def trained(weights: Mapping[str, Array]) -> dict[str, np.ndarray]:
    """Return the weights as NumPy arrays, having checked that training did not diverge."""
    arrays = {name: value.detach().cpu().numpy() for name, value in weights.items()}
    if not all(np.isfinite(value).all() for value in arrays.values()):
        raise InputError("Training diverged. Lower learning_rate, or use the default preset.")
    return arrays


def row_losses(raw: Array, y: Array, classes: int) -> Array:
    """Return cross-entropy or half the squared error, from tensors (..., outputs) and (...).

    ``y`` may hold probabilities: the event's or, with more classes, one for each class.
    """
    from torch.nn import functional

    if classes > 2 and y.is_floating_point():
        return -(raw.log_softmax(-1) * y).sum(-1)
    y = y.expand(raw.shape[:-1])
    if classes > 2:
        return -raw.log_softmax(-1).gather(-1, y[..., None])[..., 0]
    if classes:
        return functional.binary_cross_entropy_with_logits(
            raw[..., 0], y.to(raw.dtype), reduction="none"
        )
    return (raw[..., 0] - y).square() / 2
