"""DFCN's default settings, and those of the paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from steadfit.errors import InputError
from steadfit.methods.arguments import SHARE, one_of

VARIANTS = ("dfcn", "fcn", "sdae", "dae", "forest")


@dataclass(frozen=True)
class Settings:
    """See ``DFCNClassifier``. A None is worked out from the size of the table."""

    variant: str = "dfcn"
    masking: float | Sequence[float] = tuple(tenth / 10 for tenth in range(10))
    hidden: Sequence[int] | None = None
    reconstruction: float = 1.0
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float = 5e-3
    trees: int = 100
    validation_share: float = 0.2
    published: bool = False

    def __post_init__(self) -> None:
        one_of(VARIANTS).check("variant", self.variant)
        candidates = np.ravel(self.masking).tolist()
        if not candidates or not all(map(SHARE.holds, candidates)):
            raise InputError(
                "masking must be a probability of 0 or more and below 1, or several to choose "
                f"from, not {self.masking!r}."
            )

    @property
    def candidates(self) -> np.ndarray:
        """The masking probabilities to choose from."""
        return np.ravel(self.masking).astype(float)

    def encoder(self, inputs: int) -> Sequence[int]:
        """Return the widths of the encoder's layers."""
        if self.hidden is not None:
            return self.hidden
        if self.variant in ("sdae", "dae"):
            # A ReLU layer of one or two units often dies.
            return [max(ceil(k * inputs / 4), 1 if self.published else 4 * k) for k in (3, 2, 1)]
        return [max(64, 4 * inputs)] * 3 if self.published else [64] * 2


PRESETS = {
    "default": Settings(),
    "paper": Settings(
        epochs=300,
        batch_size=32,
        learning_rate=1e-3,
        trees=500,
        validation_share=0.16,
        published=True,
    ),
}
