"""The exhaustive scan that a search starts from, since a set without main effects gives no other sign of itself."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import unpack_bits
from episcan.data.trait import CaseControl
from episcan.engine.job import Shard
from episcan.engine.runner import Runner
from episcan.engine.space import Tile
from episcan.kernels.search.evaluate import PackedStudy
from episcan.kernels.tables import Sets
from episcan.models.design import ScanDesign
from episcan.models.registry import model_of
from episcan.models.screen.stripes import scan_footprint
from episcan.models.statistics import INFORMATION
from episcan.stats import Floats, chi2_critical

Starts = list[Sets]
"""For each order that was scanned, its best sets."""
_ScoredSets = tuple[Sets, Floats]

MOST_PAIR_SAMPLES = 10**12
"""Up to this product of pairs and samples, every pair is tried without being asked for."""

# Among a few hundred SNPs, one pass over the samples completes a pair with every third SNP. So the time of the triples
# grows with the pairs, and what does not depend on the samples costs as much as some hundreds more.
_MOST_PAIR_SAMPLES_FOR_TRIPLES, _OVERHEAD_SAMPLES = 120_000_000, 500
_KEPT_SETS = {2: 100, 3: 30}
_LARGEST_P = 0.05
_BYTES_FOR_SCANS = 1 << 30


def affordable_orders(data: Dataset, exhaustive: bool) -> list[int]:
    """The orders at which every set can be tried, once for each fold and each permutation."""
    pairs = math.comb(data.n_snps, 2)
    is_affordable = {
        2: exhaustive or pairs * data.n_samples <= MOST_PAIR_SAMPLES,
        3: pairs * (data.n_samples + _OVERHEAD_SAMPLES) <= _MOST_PAIR_SAMPLES_FOR_TRIPLES,
    }
    return [order for order in is_affordable if is_affordable[order] and order <= data.n_snps]


def _best(first: _ScoredSets, second: _ScoredSets) -> _ScoredSets:
    """The sets of both that are kept, best first, with ties in the order of their SNPs."""
    sets, scores = map(np.concatenate, zip(first, second, strict=True))
    rows = np.lexsort((*sets.T[::-1], -scores))[: _KEPT_SETS[sets.shape[1]]]
    return sets[rows], scores[rows]


def best_sets(data: Dataset, order: int, runner: Runner) -> Sets:
    """The sets with the most interaction information, best first.

    Their joint association would not serve: one strong SNP would fill the list, and a search finds such sets anyway.
    """
    design, model = ScanDesign.of(data, order, INFORMATION.name, None, None), model_of(data)
    screening, count = model.screening(design), _KEPT_SETS[order]
    screen = screening.for_scan(Runner(runner.threads, device="cpu"))
    # Chance alone takes enough sets past this value, and starting from it spares testing thousands of others.
    least = chi2_critical(min(count / design.n_tests, _LARGEST_P), 2**order)
    nothing = np.empty((0, order), np.int64), np.empty(0)

    def best_of_tile(tile: Tile) -> _ScoredSets:
        best: _ScoredSets = nothing

        def floors() -> NDArray[np.float32]:
            floor = best[1][-1] if len(best[1]) == count else least
            return screening.floors([floor, np.inf, floor])

        for sets in screen.candidates(tile, floors):
            tests = model.test(np.sort(sets, axis=1), INFORMATION)
            passing = tests.scores >= least
            best = _best(best, (tests.sets[passing], tests.scores[passing]))
        return best

    tiles = (tile for tile, _ in design.space.tiles(*screen.tile_shape, Shard()))
    return reduce(_best, runner.map(best_of_tile, tiles), nothing)[0]


@dataclass(frozen=True, eq=False)
class StartingScan:
    """Scans one study's genotypes under whatever labels a fold or a permutation gives them."""

    data: Dataset
    orders: list[int]

    def starts(self, study: PackedStudy, threads: int = 1) -> Starts:
        """The best sets among the samples that `study` labels. Its genotypes are those of `data`."""
        if not (self.orders and study.n_controls and study.n_cases):
            return []
        controls, cases = unpack_bits(study.labels, self.data.n_samples).astype(bool)
        relabelled = replace(self.data, trait=CaseControl(cases.astype(np.int8)), unnarrowed=None)
        labelled = relabelled.select(samples=controls | cases)
        found = (best_sets(labelled, order, Runner(threads)) for order in self.orders)
        return [sets for sets in found if len(sets)]

    def share_threads(self, runner: Runner) -> tuple[Runner, int]:
        """A runner for as many searches at once as leave their scans room in memory, and the threads of each scan."""
        designs = (ScanDesign.of(self.data, order, INFORMATION.name, None, None) for order in self.orders)
        size = max((scan_footprint(design).shared for design in designs), default=1)
        at_once = min(runner.threads, max(_BYTES_FOR_SCANS // size, 1))
        return replace(runner, threads=at_once), runner.threads // at_once
