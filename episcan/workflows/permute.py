"""The null distribution of any method's best score."""

from typing import Any

from numpy.typing import NDArray

from episcan.checks import permutation_numbers
from episcan.data.dataset import Dataset
from episcan.defaults import DEFAULT_SEED
from episcan.engine.job import Shard
from episcan.engine.runner import Runner
from episcan.inference.null import Null
from episcan.methods.dbmpso import Dbmpso
from episcan.methods.gaba import Gaba
from episcan.methods.gearm import Gearm
from episcan.methods.scan.api import scan_null
from episcan.methods.search.base import Search, check_choice
from episcan.methods.search.significance import Shuffles, search_null

SEARCHES: dict[str, type[Search]] = {"gearm": Gearm, "dbmpso": Dbmpso, "gaba": Gaba}


def permute(
    data: Dataset,
    permutations: int = 1000,
    *,
    method: str = "ii-scan",
    within: NDArray[Any] | None = None,
    seed: int = DEFAULT_SEED,
    first: int = 1,
    shard: Shard | None = None,
    runner: Runner | None = None,
    **method_options: Any,
) -> Null:
    """The best score of `method` under each of `permutations` shuffles of the labels, numbered from `first`.

    `within` gives each sample's stratum; labels then move only inside strata. `method_options` must be those of the
    analysis that will use the null. With `shard`, the result is for `merge`.
    """
    check_choice("method", method, ["ii-scan", *SEARCHES])
    if method == "ii-scan":
        return scan_null(
            data, permutations, within=within, seed=seed, first=first, shard=shard, runner=runner, **method_options
        )
    shuffles = Shuffles.of(SEARCHES[method](**method_options), data, seed, within)
    return search_null(shuffles, permutation_numbers(first, permutations), shard, runner or Runner())
