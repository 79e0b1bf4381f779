"""Whether a dataset is the cohort that some results came from."""

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.errors import DataError
from episcan.io.results import Results
from episcan.kernels.tables import Sets
from episcan.models.binary.tables import STATISTICS, count_tables
from episcan.stats import Floats
from episcan.wording import option
from episcan.workflows.follow_up.refit import Columns

_ROWS_COMPARED = 200
_OUR_PRECISION, _PLINK_PRECISION, _SPREADSHEET_PRECISION = 2e-6, 1e-4, 0.01


def _agree(theirs: Floats, ours: Floats, precision: float) -> bool | None:
    telling = np.abs(theirs) > 0.5
    return bool(np.isclose(ours, theirs, precision, precision)[telling].mean() > 0.5) if telling.any() else None


def _unadjusted_agree(
    data: Dataset, results: Results, rows: NDArray[np.intp], sets: Sets, precision: float
) -> bool | None:
    """Whether `data` gives the statistics that episcan's own results hold; None if they hold none to tell by."""
    name = next((name for name in ("g", "lrt_unadjusted", "lrt") if name in results.columns), None)
    if name is None:
        return None
    rows, counts = rows[:_ROWS_COMPARED], count_tables(data, sets[:_ROWS_COMPARED])
    theirs = results.columns[name][rows]
    if name == "lrt_unadjusted" and "n" in results.columns:
        # A row that lost samples for want of covariates tells nothing.
        theirs = np.where(results.columns["n"][rows] < counts.sum((1, 2)), 0, theirs)
    return _agree(theirs, STATISTICS["ii" if name == "g" else "lrt"].score(counts), precision)


def mismatch(data: Dataset, results: Results, rows: NDArray[np.intp], sets: Sets) -> str:
    """A sentence if `data` plainly has other samples or phenotypes than `rows` of the results were computed from."""
    return _unless_agreed(results, _unadjusted_agree(data, results, rows, sets, _SPREADSHEET_PRECISION))


def rule_mismatch(data: Dataset, results: Results, row: int) -> str:
    """`mismatch` for a rule that a search found."""
    from episcan.io.rules.file import parse_rule
    from episcan.workflows.predict import predict

    chi2 = predict([parse_rule(results.columns["rule"][row])], data).confusion["chi2"]
    return _unless_agreed(results, _agree(results.columns["chi2"][[row]], chi2[:1], _SPREADSHEET_PRECISION))


def _unless_agreed(results: Results, agreed: bool | None) -> str:
    if agreed is not False:
        return ""
    made_by = f", made by `{results.record.command}`" if results.record and results.record.command else ""
    return f"The data's samples or phenotypes are not those behind {results.name}{made_by}."


def _same_cohort(results: Results, sign: str) -> DataError:
    return DataError(
        f"The data is the cohort that {results.name} came from: {sign}. Give an independent cohort, "
        f"or leave out {option('replication')}."
    )


def refuse_same_file(data: Dataset, results: Results) -> None:
    """The same file can hold a second cohort only if the discovery left out enough of its samples."""
    record, (path, checksum) = results.record, next(iter(data.origin.checksums.items()), ("", ""))
    if record is not None and checksum in record.input_checksums.values():
        left_out = sum(count for count in record.dropped_samples.values() if isinstance(count, int))
        if left_out < data.n_samples:
            raise _same_cohort(results, f"both used samples of {path}")


def refuse_same_statistics(data: Dataset, results: Results, rows: NDArray[np.intp], sets: Sets, own: Columns) -> None:
    """Whatever its file, a cohort that gives the very same statistics is the same."""
    refitted = (
        ("lrt", own["lrt"], _OUR_PRECISION),
        ("stat", own["lrt"], _PLINK_PRECISION),
        ("stat", own["wald"], _PLINK_PRECISION),
    )
    if _unadjusted_agree(data, results, rows, sets, _OUR_PRECISION) or any(
        _agree(results.columns[name][rows], ours, precision)
        for name, ours, precision in refitted
        if name in results.columns
    ):
        raise _same_cohort(results, "it gives the same statistics")
