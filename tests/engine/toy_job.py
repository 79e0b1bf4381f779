"""A job whose state shows any tile that is lost, repeated or out of order."""

import time
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class ToyJob:
    n_tiles: int = 20
    salt: int = 0
    fails_at: int | None = None
    seconds: float = 0.0
    tile_size: int = 1
    data: object = None
    unit = "toys"

    @property
    def size(self):
        return self.n_tiles * self.tile_size

    def identity(self):
        return {"salt": self.salt}

    def tiles(self):
        return ((tile, self.tile_size) for tile in range(self.n_tiles))

    def empty(self):
        return {"seen": np.empty(0, np.int64)}

    def hint(self, state):
        return None

    def run(self, tile, hint):
        if tile == self.fails_at:
            raise ZeroDivisionError
        time.sleep(self.seconds)
        calls = 0 if self.data is None else int(self.data.genotypes.codes([tile]).sum())
        return {"seen": np.array([tile + self.salt + 1000 * calls])}

    def merge(self, state, tile_state):
        return {"seen": np.concatenate([state["seen"], tile_state["seen"]])}
