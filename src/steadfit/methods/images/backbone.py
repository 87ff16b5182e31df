"""The pretrained network that turns an image into features. Its functions import torch."""

from __future__ import annotations

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from steadfit.atomic import replacing, write_text
from steadfit.errors import InputError
from steadfit.lazy import require
from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import blocks
from steadfit.methods.images.files import read_pixels
from steadfit.nn.dense import dense, plan_dense
from steadfit.nn.runtime import pick_device
from steadfit.nn.tensors import row_losses, tensor, trainable, trained
from steadfit.store import stored
from steadfit.table.cells import Array

_BATCH = 32
_IMAGENET = {
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
    "input_size": (3, 224, 224),
}


@stored
@dataclass
class Backbone:
    """A network's weights and what it expects of an image, so that scoring needs no download.

    Attributes
    ----------
    architecture : str or None
        Its name in timm; None for the caller's own module, which each method is then given.
    weights : dict of arrays
    size : int
    mean, sd : tuple of three floats
    """

    architecture: str | None
    weights: dict[str, np.ndarray]
    size: int
    mean: tuple[float, ...]
    sd: tuple[float, ...]

    @classmethod
    def open(cls, source: Any, size: int | None) -> Backbone:
        """Take the weights from a hub name, a timm name, a local folder or a torch module."""
        if isinstance(source, str | Path):
            module = _pretrained(source)
            settings = module.pretrained_cfg
        elif hasattr(source, "state_dict"):
            module, settings = source, _IMAGENET
        else:
            raise InputError(
                f"backbone must be a name, a folder or a torch module, not {source!r}."
            )
        return cls(
            settings.get("architecture"),
            trained({name: value.clone() for name, value in module.state_dict().items()}),
            size or settings["input_size"][-1],
            tuple(settings["mean"]),
            tuple(settings["std"]),
        )

    def features(self, files: Sequence[Path], own: Any, device: str | None) -> np.ndarray:
        """Return (files, features), with NaN for a file that cannot be read."""
        import torch

        where = pick_device(device)
        module, parts = self._module(own).to(where).eval(), []
        for batch in blocks(len(files), _BATCH):
            images = [read_pixels(file, self.size) for file in files[batch]]
            with torch.no_grad():
                part = module(self._inputs(images, where)).flatten(1).double().cpu().numpy()
            part[[image is None for image in images]] = np.nan
            parts.append(part)
        return np.concatenate(parts)

    def fine_tuned(
        self,
        files: Sequence[Path],
        outcome: Outcome,
        epochs: float,
        rate: float,
        own: Any,
        device: str | None,
        seed: int,
    ) -> Backbone:
        """Train every layer, under a last one that is then thrown away."""
        import torch

        from steadfit.nn.loop import Recipe, train

        where = pick_device(device)
        module = self._module(own).to(where)
        with torch.no_grad():
            width = module.eval()(self._inputs([None], where)).numel()
        # A last layer that starts at 0 sends no random gradients into the pretrained ones.
        plan = plan_dense("head", width, outcome.outputs)
        head = trainable({name: np.zeros(shape) for name, (shape, _) in plan.items()}, where)
        y = outcome.y
        targets = tensor(y if outcome.classes else (y - y.mean()) / (y.std() or 1), where)

        def loss(rows: Array, progress: float) -> Array:
            images = [read_pixels(files[row], self.size) for row in rows.tolist()]
            raw = dense(module(self._inputs(images, where)).flatten(1), head, "head")
            return row_losses(raw, targets[rows], outcome.classes).mean()

        weights = [*(w for w in module.train().parameters() if w.requires_grad), *head.values()]
        with torch.random.fork_rng():
            torch.manual_seed(seed)  # for dropout
            recipe = Recipe(epochs, _BATCH, rate, decay=0.01, anneal=True)
            train(weights, loss, len(files), recipe, seed=seed)
        return replace(self, weights=trained(module.state_dict()))

    def write(self, folder: Path) -> None:
        """Write a folder in timm's format, without a last layer."""
        if self.architecture is None:
            raise InputError("Only a timm backbone can be written to a folder.")
        settings = {"input_size": [3, self.size, self.size], "mean": self.mean, "std": self.sd}
        config = {"architecture": self.architecture, "num_classes": 0, "pretrained_cfg": settings}
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / "model.safetensors") as temporary:
            temporary.write_bytes(safetensors.numpy.save(self.weights))
        write_text(folder / "config.json", json.dumps(config, indent=1))

    def _module(self, own: Any) -> Any:
        import torch

        if self.architecture is None:
            module = copy.deepcopy(own)
        # timm reads some names as addresses, and a model file must not cause a download.
        elif self.architecture in _timm().list_models():
            with torch.random.fork_rng(devices=[]):
                module = _timm().create_model(self.architecture, num_classes=0)
        else:
            raise InputError(f"timm has no architecture {self.architecture!r}. Upgrade timm.")
        module.load_state_dict({name: torch.tensor(value) for name, value in self.weights.items()})
        return module

    def _inputs(self, images: list[np.ndarray | None], device: Any) -> Array:
        blank = np.zeros((3, self.size, self.size), np.float32)
        pixels = np.stack([blank if image is None else image for image in images])
        mean, sd = (np.array(part, np.float32)[:, None, None] for part in (self.mean, self.sd))
        return tensor((pixels - mean) / sd, device)


def _timm() -> Any:
    return require("timm", extra="images", purpose="ImageScorer")


def _pretrained(source: str | Path) -> Any:
    timm, folder = _timm(), Path(source).expanduser()
    name = f"hf-hub:{source}" if "/" in str(source) else str(source)
    if folder.is_dir():
        name = f"local-dir:{folder}"
    elif isinstance(source, Path) or source.startswith((".", "/", "~")) or source.count("/") > 1:
        raise InputError(f"The backbone folder {str(source)!r} does not exist.")
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as error:  # timm, the hub's client and its HTTP library each have their own
        raise InputError(
            f"The backbone {str(source)!r} could not be loaded: {error}\nGive a timm model on the "
            "Hugging Face hub, or a folder that holds its config.json and model.safetensors."
        ) from error
