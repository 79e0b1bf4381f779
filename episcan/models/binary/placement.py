"""Screens for wherever tiles run. On a cluster, this process cuts the tiles and each worker picks its device."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from episcan.engine.memo import Memo
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.models.binary import device
from episcan.models.binary.device import NullScreen, ScanScreen
from episcan.models.design import ScanDesign
from episcan.wording import option


@dataclass(frozen=True, eq=False)
class _WorkerScreen:
    pattern: Any
    """The screen whose tiles and batches are used. It never runs."""
    choose: Callable[[], Any]
    _chosen: Memo[Any] = field(default_factory=Memo)

    @property
    def tile_shape(self) -> tuple[int, int]:
        return self.pattern.tile_shape

    @property
    def batch_size(self) -> int:
        return self.pattern.batch_size

    def candidates(self, *arguments: Any) -> Any:
        return self._chosen.get(None, self.choose).candidates(*arguments)


def _placed(choose: Callable[[str], Any], runner: Runner) -> Any:
    if not runner.cluster:
        return choose(runner.device)
    if runner.device == "cpu" or (runner.device == "auto" and not device.AUTO_USES_GPU):
        return choose("cpu")
    cards = runner.cluster.ask_workers(device.has_gpu)
    if runner.device == "cuda" and not any(cards):
        raise UsageError(
            f"No Dask worker has a usable GPU. Give one a card and the cuda extra, or omit {option('device')}."
        )
    # A GPU's tiles would take a CPU minutes and gigabytes, so they are cut only if every worker has a card.
    pattern = choose(device.ASSUMED if all(cards) and runner.device == "cuda" else "cpu")
    return _WorkerScreen(pattern, partial(choose, device.IF_PRESENT if runner.device == "cuda" else runner.device))


def place_scan(design: ScanDesign, runner: Runner) -> ScanScreen:
    return _placed(partial(device.scan_screen, design, threads=runner.job_threads()), runner)


def place_null(design: ScanDesign, permutations: int, runner: Runner) -> NullScreen:
    return _placed(partial(device.null_screen, design, permutations, threads=runner.job_threads()), runner)
