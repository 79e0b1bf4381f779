"""The checks that stand between a passing test of a SNP against an exposure and the verdict `interaction`."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from episcan.data.genotypes import MISSING
from episcan.data.table import Columns
from episcan.engine.runner import Runner
from episcan.inference.ancestry import Ancestry
from episcan.inference.background import Background, sex_terms
from episcan.inference.inflation import ExposureInflation
from episcan.inference.leads import select_leads
from episcan.inference.linkage import Linkage, r2_between
from episcan.inference.panel import Panel
from episcan.inference.phantoms import ANCESTRY, SEX
from episcan.inference.verdicts import Verdict
from episcan.kernels.packing import Integers
from episcan.models.base import SetTests
from episcan.models.exposure.base import ExposureModel, share_explained
from episcan.models.statistics import LRT
from episcan.stats import Floats

NEARLY_ALL = 0.9
"""A variable that shares this much of its variance with the exposure can hardly be told from it."""

_REFINING_SNPS, _SNPS_AT_ONCE = 20_000, 64
_TAGGING_CHI2 = 20
"""A SNP is in LD with a lead if the number of samples times their r2 exceeds this."""
_MOST_TAGGED_LEADS = 8


def sex_unless_exposure(model: ExposureModel) -> Floats:
    """Sex as terms [term, sample]; none if it is not known, or if it is the exposure under another name."""
    sex = sex_terms(model.data)
    return sex[:0] if (share_explained(sex, model.exposure.contrasts) > NEARLY_ALL).any() else sex


def refined_ancestry(panel: Panel) -> Ancestry:
    """The components that the data has, after one step of power iteration over far more SNPs than the panel's.

    An exposure can follow ancestry closely, and then what a rough component misses would still confound its tests.
    """
    found, data = Ancestry.of(panel), panel.data
    if not len(found) or data.n_snps <= len(panel.snps):
        return found
    snps, rough = data.common_snps(_REFINING_SNPS), found.scores.astype(np.float32)
    scores = np.zeros_like(found.scores)
    for start in range(0, len(snps), _SNPS_AT_ONCE):
        standardised = panel.standardised(snps[start : start + _SNPS_AT_ONCE])
        scores += rough @ standardised.T @ standardised
    return Ancestry(found.loadings, scores)


class ExposureChecks:
    """They use every SNP that passed quality control, and fit the background only when a SNP first needs it."""

    def __init__(self, model: ExposureModel, alpha: float, runner: Runner, known_leads: Sequence[int] = ()) -> None:
        self._data, self._model, self._alpha, self._runner = model.data, model.whole, alpha, runner
        self.known_leads = known_leads
        self.background: Background | None = None
        self._lock = threading.Lock()
        self._tools: tuple[Background, dict[str, ExposureModel], ExposureInflation] | None = None

    @cached_property
    def _panel(self) -> Panel:
        return Panel(Linkage(self._model.data))

    def prepare(self) -> tuple[Background, dict[str, ExposureModel], ExposureInflation]:
        """The background, the models that add sex and then ancestry with their products, and the inflation."""
        with self._lock:
            if self._tools is None:
                panel, sex, ancestry = self._panel, sex_unless_exposure(self._model), refined_ancestry(self._panel)
                models = {SEX: self._model.with_covariates(sex)}
                model = models[ANCESTRY] = models[SEX].with_covariates(ancestry.scores)
                fit = select_leads(model, panel.linkage, model.basis.rows, self._alpha, self._runner, self.known_leads)
                self.background = Background(sex, ancestry, fit.leads, fit.lead_score, fit.predictor)
                self._tools = self.background, models, ExposureInflation(panel, model)
            return self._tools

    def _by_tagged_leads(self, snps: Integers, rows: Integers, leads: Integers) -> dict[tuple[int, ...], list[int]]:
        """Some `rows` of `snps`, grouped by the strongest leads that they are in LD with."""
        data, groups = self._model.data, defaultdict(list)
        r2 = r2_between(data, data.genotypes.planes(snps[rows]), data.genotypes.planes(leads))
        are_tagged = (data.n_samples * r2 > _TAGGING_CHI2) & self._panel.linkage.may_be_linked(snps[rows, None], leads)
        for row, flags in zip(rows.tolist(), are_tagged & (snps[rows, None] != leads), strict=True):
            groups[tuple(leads[flags][:_MOST_TAGGED_LEADS].tolist())].append(row)
        return groups

    def _given_leads(self, model: ExposureModel, background: Background, tagged: tuple[int, ...]) -> ExposureModel:
        """The model with the leads' summed effect and the genotypes of the `tagged` ones, which must be called."""
        if not len(background.leads):
            return model
        factors = [model.data.factor(lead) for lead in tagged]
        called = np.all([np.ones(model.data.n_samples), *(factor.codes != MISSING for factor in factors)], axis=0)
        return model.with_terms(background.lead_score[None]).given(factors).among(called if called.any() else ~called)

    def _blamed_lead(self, snp: int, leads: Integers, tagged: tuple[int, ...]) -> str:
        nearby = leads[self._panel.linkage.may_be_linked(np.array(snp), leads)]
        return str(self._model.data.snps.ids[[*tagged, *nearby, *leads][0]])

    def __call__(self, tests: SetTests, cutoffs: Floats) -> Columns:
        """The `verdicts`, `explained_by`, `lrt_adjusted` and `inflation` of SNPs whose `lrt` exceeds their cutoffs."""
        (background, models, study), sets = self.prepare(), self._data.in_whole(tests.sets)
        snps, lrt = sets[:, 0], tests.lrt.copy()
        explained_by, inflation = np.full(len(sets), "", object), np.full(len(sets), np.nan)
        verdicts = np.full(len(sets), Verdict.PHANTOM, np.int8)

        def passing(model: ExposureModel, rows: Integers) -> Integers:
            lrt[rows] = model.test(sets[rows]).lrt
            return rows[lrt[rows] > cutoffs[rows]]

        rows = np.arange(len(sets))
        for name, model in models.items():
            explained_by[rows] = name
            rows = rows if model is self._model else passing(model, rows)
        for tagged, members in self._by_tagged_leads(snps, rows, background.leads).items():
            model = self._given_leads(models[ANCESTRY], background, tagged)
            rows = passing(model, np.array(members))
            for row in set(members) - set(rows.tolist()):
                explained_by[row] = self._blamed_lead(snps[row], background.leads, tagged)
            explained_by[rows], verdicts[rows] = "", Verdict.INFLATED
            # The background's products are further terms for the carriers to support.
            now, before = (some.cutoffs(LRT, cutoffs[rows]) for some in (model.test(sets[rows]), tests.take(rows)))
            own = [max(study.of_snp(snp), model.robust_inflation(snp)) for snp in snps[rows].tolist()]
            inflation[rows] = np.maximum(now / before, 1) * own
            rows = rows[lrt[rows] / inflation[rows] > cutoffs[rows]]
            verdicts[rows] = Verdict.INTERACTION
            if model.is_measured and len(rows):
                verdicts[rows[model.on_normal_scores().test(sets[rows]).lrt <= cutoffs[rows]]] = Verdict.SCALE
        return {"verdicts": verdicts, "explained_by": explained_by, "lrt_adjusted": lrt, "inflation": inflation}
