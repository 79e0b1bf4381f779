"""The checks that stand between a passing test of a SNP against an exposure and the verdict `interaction`."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from episcan.data.genotypes import MISSING
from episcan.data.table import Columns
from episcan.engine.runner import Runner
from episcan.inference.exposure_confounders import Confounders
from episcan.inference.inflation import ExposureInflation
from episcan.inference.leads import select_leads
from episcan.inference.linkage import Linkage, r2_between
from episcan.inference.phantoms import ANCESTRY, SEX
from episcan.inference.verdicts import Verdict
from episcan.kernels.packing import Integers
from episcan.models.base import SetTests
from episcan.models.exposure.base import ExposureModel
from episcan.models.statistics import LRT
from episcan.stats import Floats

_TAGGING_CHI2 = 20
"""A SNP is in LD with a lead if the number of samples times their r2 exceeds this."""
_MOST_TAGGED_LEADS = 8
_STRETCH = 1_000
"""Leads are sought among at least so many SNPs on each side."""


class _Leads(NamedTuple):
    snps: Integers
    """Strongest first."""
    score: Floats
    """The sum of their effects in each sample."""


class ExposureChecks:
    """They use every SNP that passed quality control, and fit nothing until a SNP needs it."""

    background = None
    """Lead SNPs are sought only around the SNPs that pass, so there is no background of the whole study to record."""

    def __init__(self, model: ExposureModel, alpha: float, confounders: Confounders | None = None) -> None:
        self._data, self._model, self._alpha = model.data, model.whole, alpha
        self._confounders = confounders or Confounders(model)
        self._lock = threading.Lock()
        self._tools: tuple[dict[str, ExposureModel], ExposureInflation] | None = None
        self._leads: dict[tuple[int, int], _Leads] = {}

    @cached_property
    def _linkage(self) -> Linkage:
        return self._confounders.panel.linkage

    def prepare(self) -> tuple[dict[str, ExposureModel], ExposureInflation]:
        """The models that add sex and then ancestry with their products, and the study's inflation in the last."""
        with self._lock:
            if self._tools is None:
                models = {SEX: self._model.with_covariates(self._confounders.sex)}
                models[ANCESTRY] = models[SEX].with_covariates(self._confounders.ancestry)
                self._tools = models, ExposureInflation(self._confounders.panel, models[ANCESTRY])
            return self._tools

    @cached_property
    def _places(self) -> tuple[Integers, Integers]:
        """The SNPs in the order of the genome, and each SNP's place in that order."""
        in_order = np.lexsort((self._model.data.snps.positions, self._linkage.chromosomes))
        return in_order, np.argsort(in_order)

    def _stretch_of(self, snp: int) -> tuple[int, int]:
        return int(self._linkage.chromosomes[snp]), int(self._places[1][snp]) // _STRETCH

    def _leads_around(self, stretch: tuple[int, int], model: ExposureModel) -> _Leads:
        """The leads of a stretch of a chromosome and of the two beside it, at the threshold of the whole study."""
        if stretch not in self._leads:
            chromosome, number = stretch
            snps = self._places[0][max(number - 1, 0) * _STRETCH : (number + 2) * _STRETCH]
            snps = np.sort(snps[self._linkage.chromosomes[snps] == chromosome])
            nearby, alpha = replace(model, data=model.data.select(snps)), self._alpha * len(snps) / model.data.n_snps
            fit = select_leads(nearby, Linkage(nearby.data), model.basis.rows, alpha, Runner(1))
            self._leads[stretch] = _Leads(snps[fit.leads], fit.lead_score)
        return self._leads[stretch]

    def _given_leads(
        self, snps: Integers, rows: Integers, model: ExposureModel
    ) -> Iterator[tuple[Integers, ExposureModel, str]]:
        """Groups of `rows`, each with the model that holds the leads around its SNPs, and the lead to blame.

        The leads in LD with a SNP are refitted, in the samples that have a call at them. The others are one term.
        """
        data, groups = model.data, defaultdict(list)
        for row, snp in zip(rows.tolist(), snps[rows].tolist(), strict=True):
            leads = self._leads_around(self._stretch_of(snp), model).snps
            r2 = r2_between(data, data.genotypes.planes([snp]), data.genotypes.planes(leads))[0]
            tagged = leads[(data.n_samples * r2 > _TAGGING_CHI2) & (leads != snp)][:_MOST_TAGGED_LEADS]
            groups[self._stretch_of(snp), tuple(tagged.tolist())].append(row)
        for (stretch, in_ld), members in groups.items():
            if not len((around := self._leads[stretch]).snps):
                yield np.array(members), model, ""
                continue
            factors = [data.factor(lead) for lead in in_ld]
            called = np.all([np.ones(data.n_samples), *(factor.codes != MISSING for factor in factors)], axis=0)
            given = model.with_terms(around.score[None]).given(factors).among(called if called.any() else ~called)
            yield np.array(members), given, data.snps.ids[[*in_ld, *around.snps][0]]

    def __call__(self, tests: SetTests, cutoffs: Floats) -> Columns:
        """The `verdicts`, `explained_by`, `lrt_adjusted` and `inflation` of SNPs whose `lrt` exceeds their cutoffs."""
        (models, study), sets, lrt = self.prepare(), self._data.in_whole(tests.sets), tests.lrt.copy()
        explained_by, inflation = np.full(len(sets), "", object), np.full(len(sets), np.nan)
        verdicts = np.full(len(sets), Verdict.PHANTOM, np.int8)

        def passing(rows: Integers, model: ExposureModel, cause: str) -> Integers:
            lrt[rows] = model.test(sets[rows]).lrt
            explained_by[rows[lrt[rows] <= cutoffs[rows]]] = cause
            return rows[lrt[rows] > cutoffs[rows]]

        rows = np.arange(len(sets))
        for name, model in models.items():
            rows = passing(rows, model, name)
        for members, model, lead in self._given_leads(sets[:, 0], rows, models[ANCESTRY]):
            rows = passing(members, model, lead)
            # The added products are further terms for the carriers to support.
            now, before = (some.cutoffs(LRT, cutoffs[rows]) for some in (model.test(sets[rows]), tests.take(rows)))
            own = [max(study.of_snp(snp), model.robust_inflation(snp)) for snp in sets[rows, 0].tolist()]
            inflation[rows] = np.maximum(now / before, 1) * own
            verdicts[rows] = np.where(
                lrt[rows] / inflation[rows] > cutoffs[rows], Verdict.INTERACTION, Verdict.INFLATED
            )
            if model.is_measured and len(rows := rows[verdicts[rows] == Verdict.INTERACTION]):
                verdicts[rows[model.on_normal_scores().test(sets[rows]).lrt <= cutoffs[rows]]] = Verdict.SCALE
        return {"verdicts": verdicts, "explained_by": explained_by, "lrt_adjusted": lrt, "inflation": inflation}
