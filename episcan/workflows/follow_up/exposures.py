"""What a follow-up does differently for rows that were tested against an exposure."""

import logging

from episcan.data.hits import Hits
from episcan.data.table import Table
from episcan.errors import UsageError
from episcan.methods.scan.exposure import ExposureLike
from episcan.models.adjustment import Adjustment
from episcan.models.exposure.base import ExposureModel
from episcan.wording import listed, option

_log = logging.getLogger("episcan")


def exposure_of(hits: Hits, given: ExposureLike | None) -> ExposureLike | None:
    """The exposure that is `given`, or else the one that the hits name, if any."""
    exposure = (hits.exposure or None) if given is None else given
    if exposure is not None and hits.order != 1:
        raise UsageError(
            f"An exposure is tested against one SNP at a time, and the rows of {hits.name} are not single SNPs. "
            f"Leave out {option('exposure')}."
        )
    return exposure


def warn_of_fewer_covariates(hits: Hits, adjustment: Adjustment) -> None:
    """The exposure comes first among the names, and may go by another in this cohort."""
    earlier = list(map(str, hits.record.covariates.get("names") or ()))[1:]
    if len(earlier) > len(adjustment.described) - 1:
        _log.warning(
            f"The rows of {hits.name} were adjusted for {listed(earlier)}, and this refit has fewer terms, so what "
            f"they explained comes back. Give {option('covariates')}, {option('condition')} or {option('pcs')} again."
        )


def comparable(discovery: Table, hits: Hits, model: ExposureModel) -> Table:
    """The `discovery` rows, without their effects if those are for other categories than this cohort's."""
    theirs, ours = hits.record.exposure.get("categories", model.exposure.categories), model.exposure.categories
    if theirs == ours:
        return discovery
    _log.warning(
        f"The exposure's categories are {listed(ours)} here and {listed(theirs)} in {hits.name}, so the effects "
        "cannot be compared. Code it alike in both cohorts."
    )
    return Table(
        {name: values for name, values in discovery.columns.items() if name not in ("pattern", model.effect.column)}
    )
