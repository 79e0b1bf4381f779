"""Refuses samples that stand twice in a study. Each copy would count as independent evidence."""

from collections import defaultdict

import numpy as np

from episcan.data.dataset import Dataset
from episcan.errors import DataError
from episcan.wording import option, quoted

_SNPS_COMPARED = 200


def refuse_repeated_samples(dataset: Dataset, file: str, needs_same_calls: bool) -> None:
    """Refuse a repeated FID and IID.

    A table's ID column may name families, or count within groups. There, `needs_same_calls` lets repeats stay unless
    most of them have the genotypes of the first.
    """
    families, ids = dataset.samples.family_ids, dataset.samples.ids.tolist()
    if len(set(ids)) == len(ids) or not any(ids):
        return
    places = defaultdict(list)
    for at, key in enumerate(zip(families, ids, strict=True)):
        places[key].append(at)
    repeats = np.array([(own[0], later) for (_, name), own in places.items() if name for later in own[1:]])
    if not len(repeats):
        return
    if needs_same_calls:
        codes = dataset.genotypes.codes(slice(None, None, -(-dataset.n_snps // _SNPS_COMPARED)))
        is_copy = (codes[:, repeats[:, 0]] == codes[:, repeats[:, 1]]).all(0)
        if 2 * np.count_nonzero(is_copy) <= len(repeats):
            return
        repeats = repeats[is_copy]
    name = f"{families[repeats[0, 0]]} {ids[repeats[0, 0]]}".strip()
    raise DataError(
        f"{file} has the sample {quoted(name)} more than once; {len(repeats):,} of its samples repeat an earlier ID. "
        f"Keep one of each, give different samples their own IDs, or list them in {option('remove')}."
    )
