"""What a scan and its permutations test: which sets, by which statistic, and adjusted for what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.checks import check_choice
from episcan.data.arrays import short_id
from episcan.data.dataset import Dataset
from episcan.data.snp_index import SnpSet
from episcan.defaults import ADJUSTMENTS, AUTO
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.background import Background
from episcan.inference.exposure_confounders import Confounders
from episcan.methods.scan.exposure import ExposureLike, exposure_adjustment, tell_of_rare_snps
from episcan.models.adjustment import Adjustment
from episcan.models.base import Screening, TraitModel
from episcan.models.design import ScanDesign
from episcan.models.exposure.base import ExposureModel
from episcan.models.registry import model_of
from episcan.models.statistics import INFORMATION, LRT
from episcan.wording import option


def _check_exposure_options(order: int, stat: str, set2: SnpSet | None) -> None:
    misfits = {
        option("order", order): order not in (1, 2),
        option("stat", stat): stat not in (INFORMATION.name, LRT.name),
        option("set2"): set2 is not None,
    }
    if given := [name for name, is_given in misfits.items() if is_given]:
        raise UsageError(f"{option('exposure')} tests one SNP at a time, by lrt. Leave out {given[0]}.")


@dataclass(frozen=True, eq=False)
class ScanPlan:
    design: ScanDesign
    model: TraitModel
    """The model that the sets are ranked by. It has the covariates, unless they are ranked by accuracy."""
    adjustment: Adjustment
    adjust: str
    """One of ADJUSTMENTS for a quantitative trait or an exposure, and otherwise empty."""
    background: Background | None = None
    confounders: Confounders | None = None
    """Those of a scan against an exposure."""

    @classmethod
    def of(
        cls,
        data: Dataset,
        order: int,
        stat: str,
        set1: SnpSet | None,
        set2: SnpSet | None,
        covariates: Mapping[str, ArrayLike] | None,
        condition: str | Sequence[str],
        pcs: int,
        adjust: str,
        runner: Runner,
        exposure: ExposureLike | None = None,
    ) -> Self:
        check_choice("adjust", adjust, ADJUSTMENTS)
        if exposure is not None:
            _check_exposure_options(order, stat, set2)
            adjustment, confounders = exposure_adjustment(data, exposure, covariates, condition, pcs, adjust, runner)
            design = ScanDesign.of(adjustment.model.data, 1, LRT.name, set1, None)
            tell_of_rare_snps(adjustment.model, design.space.snps)
            named = np.frombuffer(f"{adjustment.id} {pcs} {adjust} exposure".encode(), np.uint8)
            return cls(
                replace(design, adjustment_id=short_id(named)),
                adjustment.model,
                adjustment,
                adjust,
                confounders=confounders,
            )
        design, model = ScanDesign.of(data, order, stat, set1, set2), model_of(data)
        if model.is_measured and not design.statistic.is_chi_square:
            raise UsageError(f"An accuracy needs cases and controls. Use {option('stat', 'joint')} for this trait.")
        adjustment, adjust = Adjustment.of(data, covariates, condition, pcs, runner), adjust * model.is_measured
        if not design.statistic.is_chi_square or not (adjustment or adjust):
            return cls(design, model, adjustment, adjust)
        if not adjustment.kept.all():
            design = ScanDesign.of(adjustment.model.data, order, stat, set1, set2)
        named = np.frombuffer(f"{adjustment.id} {pcs} {adjust}".encode(), np.uint8)
        statistic = LRT if design.statistic == INFORMATION else design.statistic
        design = replace(design, statistic=statistic, adjustment_id=short_id(named))
        return cls(design, adjustment.model, adjustment, adjust)

    @property
    def screening(self) -> Screening:
        return self.model.screening(self.design)

    def with_background(self, stored: Background | None, alpha: float, runner: Runner) -> Self:
        """The plan that tests what the background leaves, if that is wanted. It is fitted now unless it is `stored`."""
        if stored and isinstance(self.model, ExposureModel):
            raise UsageError(
                f"A scan against an exposure fits its own background, which is quick. Leave out {option('background')}."
            )
        if self.adjust != AUTO or isinstance(self.model, ExposureModel):
            return replace(self, background=stored)
        background = stored or Background.of(self.model, alpha, runner)
        background.require_match(self.model, alpha)
        model = background.taken_from(self.model, self.design.order, self.design.statistic)
        return replace(self, model=model, background=background)

    def of_kept(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each sample of the study, less those that the scan leaves out for a missing covariate."""
        are_left_out = self.design.data.n_samples < len(self.adjustment.kept) == len(values)
        return values[self.adjustment.kept] if are_left_out else values
