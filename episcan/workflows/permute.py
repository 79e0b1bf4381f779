"""The null distribution of any method's best score."""

from typing import Any

from numpy.typing import NDArray

from episcan.checks import check_choice, permutation_numbers
from episcan.data.dataset import Dataset
from episcan.defaults import DEFAULT_PERMUTATIONS, DEFAULT_SEED
from episcan.engine.job import Shard
from episcan.engine.runner import Runner
from episcan.inference.null import Null
from episcan.methods.registry import METHODS, SCAN, make_search
from episcan.methods.scan.api import scan_null
from episcan.methods.search.confounding import Confounding
from episcan.methods.search.significance import Shuffles, search_null


def permute(
    data: Dataset,
    permutations: int = DEFAULT_PERMUTATIONS,
    *,
    method: str = SCAN,
    within: NDArray[Any] | None = None,
    seed: int = DEFAULT_SEED,
    first: int = 1,
    shard: Shard | None = None,
    runner: Runner | None = None,
    **method_options: Any,
) -> Null:
    """The best score of `method` under each of `permutations` shuffles of the labels, numbered from `first`.

    `within` gives each sample's stratum; labels then move only inside strata. `method_options` must be those of the
    analysis that will use the null, with its covariates among them.
    With `shard`, the result is for `merge`.
    """
    check_choice("method", method, METHODS)
    if method == SCAN:
        return scan_null(
            data, permutations, within=within, seed=seed, first=first, shard=shard, runner=runner, **method_options
        )
    covariates = method_options.pop("covariates", None)
    more = {name: method_options.pop(name) for name in method_options.keys() & {"condition", "pcs"}}
    search = make_search(method, **method_options)
    shuffles = Shuffles.of(
        search, data, seed, within, Confounding.of(data, covariates, not search.as_published, **more)
    )
    return search_null(shuffles, permutation_numbers(first, permutations), shard, runner or Runner())
