"""How long a run is, and its learning rate at each step."""

import math
from dataclasses import dataclass

from headpose.config import Settings

# `epochs: auto` shows the network about this many faces, within these bounds on the epochs.
AUTO_FACES, AUTO_EPOCHS = 120_000, (12, 100)
WARM_UP = 0.1


@dataclass(frozen=True)
class Schedule:
    settings: Settings
    faces: int

    @property
    def batch_size(self) -> int:
        return min(self.settings.batch_size, self.faces)

    @property
    def steps_per_epoch(self) -> int:
        """A last, short batch is left out: one shape compiles once, and batch norm needs company."""
        return self.faces // self.batch_size

    @property
    def epochs(self) -> int:
        if self.settings.epochs != "auto":
            return self.settings.epochs
        return min(max(round(AUTO_FACES / self.faces), AUTO_EPOCHS[0]), AUTO_EPOCHS[1])

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def factor(self, step: int) -> float:
        """Return what the learning rates are multiplied by."""
        if self.settings.schedule == "step":
            return self.settings.step_factor ** (step // self.steps_per_epoch // self.settings.step_epochs)
        done = (step + 0.5) / self.steps
        return (
            done / WARM_UP
            if done < WARM_UP
            else (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
        )
