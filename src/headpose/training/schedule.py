"""How long a run is, which faces each epoch shows, and the learning rate at each step."""

import math
from dataclasses import dataclass

import numpy as np

from headpose.study.settings import Settings

FEWEST_EPOCHS, MOST_EPOCHS = 6, 100  # of `epochs: auto`
WARM_UP = 0.1


@dataclass(frozen=True)
class Schedule:
    settings: Settings
    own: int  # the protocol's faces, which come first
    extra: int = 0

    @property
    def extra_per_epoch(self) -> int:
        ratio = self.settings.extra_ratio
        return self.extra if ratio is None else min(self.extra, math.ceil(ratio * self.own))

    @property
    def faces(self) -> int:
        return self.own + self.extra_per_epoch

    @property
    def batch_size(self) -> int:
        return min(self.settings.batch_size, self.faces)

    @property
    def steps_per_epoch(self) -> int:
        """A last, short batch is left out: one shape compiles once, and batch norm needs company."""
        return self.faces // self.batch_size

    @property
    def boldness(self) -> float:
        """Few faces are soon learnt by heart, and should move a good starting model only a little."""
        return math.sqrt(min(self.own / (self.settings.enough_faces or 1), 1))

    @property
    def epochs(self) -> int:
        if self.settings.epochs != "auto":
            return self.settings.epochs
        return min(
            max(round(self.boldness * self.settings.auto_faces / self.faces), FEWEST_EPOCHS), MOST_EPOCHS
        )

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def order(self, seed: int, epoch: int) -> np.ndarray:
        """Return an epoch's faces: all of the protocol's, and the extra ones whose turn it is."""
        turns = np.arange(epoch * self.extra_per_epoch, (epoch + 1) * self.extra_per_epoch)
        extra = self.own + np.random.default_rng(seed).permutation(self.extra).take(turns, mode="wrap")
        return np.random.default_rng([seed, epoch]).permutation(np.concatenate([np.arange(self.own), extra]))

    def factor(self, step: int) -> float:
        """Return what the learning rates are multiplied by."""
        return self.boldness * self.shape(step)

    def shape(self, step: int) -> float:
        if self.settings.schedule == "step":
            return self.settings.step_factor ** (step // self.steps_per_epoch // self.settings.step_epochs)
        done = (step + 0.5) / self.steps
        return (
            done / WARM_UP
            if done < WARM_UP
            else (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
        )
