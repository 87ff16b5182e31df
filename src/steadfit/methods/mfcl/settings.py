"""MFCL's default settings, and the paper's for each of its tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from steadfit.damage import Damage, Mix, Noise, RandomCells, Tail
from steadfit.errors import InputError
from steadfit.methods.arguments import SHARE


@dataclass(frozen=True)
class Settings:
    """See ``MFCLClassifier``. A None is worked out from the size of the table."""

    hidden: Sequence[int] = (64, 32)
    trunk: Sequence[int] = (16,)
    rank: int | str = 8
    members: int = 4
    augment: Damage | float | None = None
    copies: int | None = None
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float = 5e-3
    published: bool = False

    def damage(self) -> Damage | None:
        """Return what spoils the copies, or None if there are to be no copies."""
        if self.augment is None:
            tails = [Tail((0.0, 0.9), side) for side in ("high", "low")]
            noise = Noise((0.0, 3.0), rate=(0.0, 1.0), known=True)
            return Mix([RandomCells((0.0, 1.0)), *tails, noise], weights=[6, 1, 1, 1])
        if isinstance(self.augment, Damage):
            return self.augment
        if not SHARE.holds(self.augment):
            raise InputError(
                "augment must be a damage, or the share of cells to hide in each copy "
                f"(0 for no copies, and below 1), not {self.augment!r}."
            )
        return RandomCells(float(self.augment)) if self.augment else None


_BREAST = Settings(
    hidden=(4, 2),
    trunk=(8, 8),
    rank="full",
    members=1,
    augment=0.0,
    copies=1,
    epochs=50,
    batch_size=64,
    learning_rate=0.03,
    published=True,
)
_ACTFAST = replace(_BREAST, hidden=(8, 4), trunk=(16, 16, 16), learning_rate=0.001)

PRESETS = {
    "default": Settings(),
    "paper": _BREAST,
    "paper_oasis": replace(_BREAST, trunk=(4, 4), learning_rate=0.01, epochs=1000),
    "paper_actfast": _ACTFAST,
    "paper_actfast_mortality": replace(_ACTFAST, trunk=(8, 8, 8)),
    "paper_copd": replace(_BREAST, trunk=(8, 4)),
}

GRID = {"trunk": [(4, 4), (8, 4), (8, 8), (8, 8, 8), (16, 16, 16)]}
"""The modulation networks that the paper uses, as a ``param_grid`` for ``GridSearchCV``."""
