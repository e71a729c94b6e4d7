"""Random choices."""

import random
from typing import TypeVar

from frit._base.types import Shape

T = TypeVar("T")


class Dice(random.Random):
    def one_in(self, count: int) -> bool:
        return self.random() * count < 1

    def of(self, *choices: T) -> T:
        return self.choice(choices)

    def permutation(self, count: int) -> Shape:
        return tuple(self.sample(range(count), count))

    def shape(self, rank: int, elements: int) -> Shape:
        """A shape of about that many elements. Extents at and beside powers of two are favoured."""
        extents = []
        for remaining in range(rank, 0, -1):
            extent = round(elements ** (self.betavariate(1, remaining - 1) if remaining > 1 else 1))
            if self.one_in(2) and (remaining > 1 or elements < 10_000):
                extent = max(1, 2 ** (extent.bit_length() - 1) + self.of(-1, 0, 0, 1))
            extents.append(extent)
            elements = max(1, elements // extent)
        self.shuffle(extents)
        if extents and self.one_in(40):
            extents[self.randrange(rank)] = 0
        return tuple(extents)
