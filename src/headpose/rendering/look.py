"""A person's look: their painted bust, and all that they wear."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from headpose.rendering import clothes, hair, skin, wear
from headpose.rendering.paint import pick
from headpose.rendering.person import Person
from headpose.rendering.surface import Strands, Surface


@dataclass(frozen=True)
class Look:
    bust: Surface
    layers: list[Surface | Strands]  # innermost first


def random_look(rng: Generator, person: Person, complexion: np.ndarray) -> Look:
    haircut = hair.random_haircut(rng, person)
    bust = skin.painted_bust(rng, person, haircut, complexion)
    layers: list[Surface | Strands] = [*clothes.dress(rng, bust.texture)]
    if rng.random() < 0.04:
        layers += wear.mask(rng)
    if rng.random() < 0.1 + 0.25 * person.age:
        layers += wear.glasses(rng, person)
    headwear = pick(rng, [(0.82, None), (0.115, wear.hat), (0.04, wear.hood), (0.025, wear.headphones)])
    if headwear is not wear.hood:
        layers += hair.grow(rng, person, haircut, covered=headwear is not None)
    return Look(bust, [*layers, *(headwear(rng, person) if headwear else [])])
