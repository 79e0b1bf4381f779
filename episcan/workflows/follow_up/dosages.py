"""The additive effect of each set, fitted on dosages, which keep the samples that were too uncertain to call."""

import itertools
import logging
from collections.abc import Iterator

import numpy as np

from episcan.data.genotypes import Dosages
from episcan.data.table import Columns
from episcan.engine.runner import Runner
from episcan.kernels.tables import Sets
from episcan.models.base import TraitModel
from episcan.models.sex_terms import males_to_allow_for

_DOSAGES_AT_ONCE = 1 << 26


def dosage_effects(model: TraitModel, sets: Sets, runner: Runner) -> Columns:
    """The columns of `TraitModel.additive_effect`; none if the data has no dosages."""
    if model.data.genotypes.read_dosages is None or not len(sets):
        return {}
    logging.getLogger("episcan").info("Refitting the additive terms on the dosages.")
    is_male = males_to_allow_for(model.data) if sets.shape[1] > 1 else None

    def effect(dosages: Dosages) -> Columns:
        known, counts = ~np.isnan(dosages).any(0), np.nan_to_num(dosages.astype(np.float64))
        groups = (group for size in range(len(counts)) for group in itertools.combinations(counts, size + 1))
        terms = [] if is_male is None else [counts * is_male]
        terms.append(np.array([np.prod(group, axis=0) for group in groups]))
        if not model.data.trait.select(known).varies:
            # A constant is a term that cannot be estimated, and is reported as one.
            return model.with_terms(np.zeros_like(counts)).last_term_effect()
        return model.with_terms(*terms).among(known).last_term_effect()

    rows = list(runner.map(effect, _dosages_of(model, sets)))
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _dosages_of(model: TraitModel, sets: Sets) -> Iterator[Dosages]:
    """Each set's dosages [SNP, sample]. Every batch of sets takes a pass over the file."""
    snps_at_once = max(_DOSAGES_AT_ONCE // model.data.genotypes.source.n_samples, sets.shape[1])
    batch = len(sets) if len(np.unique(sets)) <= snps_at_once else snps_at_once // sets.shape[1]
    for start in range(0, len(sets), batch):
        snps, places = np.unique(sets[start : start + batch].ravel(), return_inverse=True)
        yield from map(model.data.genotypes.dosages(snps).__getitem__, places.reshape(-1, sets.shape[1]))
