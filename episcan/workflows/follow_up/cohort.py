"""Whether a dataset is the cohort that some hits came from.

The fingerprint in their record settles it. Hits without one, such as a redirected result or PLINK's, are recognised
by whether the data reproduces their statistics.
"""

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.fingerprint import is_same_cohort
from episcan.data.hits import Hits
from episcan.data.table import Columns
from episcan.errors import DataError
from episcan.kernels.tables import Sets
from episcan.models.registry import model_of
from episcan.models.statistics import INFORMATION, LRT
from episcan.stats import Floats
from episcan.wording import option

_ROWS_COMPARED = 200
_OUR_PRECISION, _PLINK_PRECISION, _SPREADSHEET_PRECISION = 2e-6, 1e-4, 0.01


def _agree(theirs: Floats, ours: Floats, precision: float) -> bool | None:
    """Whether most of the statistics are the same; None if all are too near zero to tell."""
    telling = np.abs(theirs) > 0.5
    return bool(np.isclose(ours, theirs, precision, precision)[telling].mean() > 0.5) if telling.any() else None


def _is_source(data: Dataset, hits: Hits, rows: NDArray[np.intp], sets: Sets, precision: float) -> bool | None:
    """Whether `rows` of the hits, whose SNPs are `sets`, were computed from `data`; None if nothing tells."""
    if (is_same := is_same_cohort(data, hits.record.fingerprint)) is not None:
        return is_same
    if hits.exposure:
        return None
    columns = hits.table.take(rows[:_ROWS_COMPARED]).columns
    if (name := next((name for name in ("g", "lrt_unadjusted", "lrt") if name in columns), None)) is None:
        return None
    tests, theirs = model_of(data).test(sets[:_ROWS_COMPARED], INFORMATION if name == "g" else LRT), columns[name]
    if name == "lrt_unadjusted" and "n" in columns:
        # A row that lost samples for want of covariates tells nothing.
        theirs = np.where(columns["n"] < tests.n, 0, theirs)
    return _agree(theirs, tests.scores, precision)


def other_cohort(hits: Hits) -> str:
    """The sentence that says that the data is not the cohort of `hits`."""
    made_by = f", made by `{hits.provenance.command}`" if hits.provenance and hits.provenance.command else ""
    return f"The data's samples or phenotypes are not those behind {hits.name}{made_by}."


def is_other_cohort(data: Dataset, hits: Hits, rows: NDArray[np.intp], sets: Sets) -> bool:
    """Whether `data` plainly has other samples or phenotypes than `rows` of the hits were computed from."""
    return _is_source(data, hits, rows, sets, _SPREADSHEET_PRECISION) is False


def _same_cohort(hits: Hits, sign: str) -> DataError:
    return DataError(
        f"The data is the cohort that {hits.name} came from: {sign}. Give an independent cohort, "
        f"or leave out {option('replication')}."
    )


def refuse_same_file(data: Dataset, hits: Hits) -> None:
    """The same file can hold a second cohort only if the discovery left out enough of its samples."""
    discovery, (path, checksum) = hits.provenance, next(iter(data.origin.checksums.items()), ("", ""))
    if discovery is not None and checksum in discovery.input_checksums.values():
        left_out = sum(count for count in discovery.dropped_samples.values() if isinstance(count, int))
        if left_out < data.n_samples:
            raise _same_cohort(hits, f"both used samples of {path}")


def refuse_same_cohort(data: Dataset, hits: Hits, rows: NDArray[np.intp], sets: Sets, refitted: Columns) -> None:
    """Refuse the discovery cohort in any file. `refitted` also shows it for adjusted results and for PLINK's."""
    comparisons = (
        ("lrt", "lrt", _OUR_PRECISION),
        ("stat", "lrt", _PLINK_PRECISION),
        ("stat", "wald", _PLINK_PRECISION),
    )
    if _is_source(data, hits, rows, sets, _OUR_PRECISION) or any(
        _agree(hits.table[theirs][rows], refitted[ours], precision)
        for theirs, ours, precision in comparisons
        if theirs in hits.table.columns
    ):
        raise _same_cohort(hits, "it gives the same statistics")
