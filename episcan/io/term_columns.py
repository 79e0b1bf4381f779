"""The columns in which a follow-up states each set's highest-order terms, and from which `meta` reads them."""

from collections.abc import Iterable

import numpy as np

from episcan.data.hits import Hits
from episcan.data.table import Columns
from episcan.errors import DataError
from episcan.io.number_lists import read_lists, write_lists
from episcan.models.terms import TERM_DIGITS, have_variance
from episcan.stats import Floats
from episcan.wording import listed, quoted

TERM_COLUMNS = ("estimates", "covariance", "scores", "information", "cell_counts")

_MATRIX_OF = {"estimates": "covariance", "scores": "information"}


def write_terms(columns: Columns) -> Columns:
    """The arrays of `TraitModel.terms_of` as text. A matrix is written as its lower triangle, row by row."""
    texts = {"cell_counts": write_lists(columns["cell_counts"], TERM_DIGITS)} if "cell_counts" in columns else {}
    for vector, matrix in _MATRIX_OF.items():
        if vector not in columns:
            continue
        is_known, (rows, others) = have_variance(columns[matrix]), np.tril_indices(columns[vector].shape[1])
        triangles = np.where(is_known[:, rows] & is_known[:, others], columns[matrix][:, rows, others], np.nan)
        texts[vector] = write_lists(np.where(is_known, columns[vector], np.nan), TERM_DIGITS)
        texts[matrix] = write_lists(triangles, TERM_DIGITS)
    return texts


def damaged_cell(hits: Hits, row: int, column: str, wanted: str) -> DataError:
    return DataError(
        f"{hits.name}, at {' x '.join(hits.snps[row])}: the column {column} holds "
        f"{quoted(str(hits.table[column][row]))}, which is not {wanted}. Give the file as episcan wrote it."
    )


def list_column(hits: Hits, column: str, size: int) -> Floats:
    """The `size` numbers [row, number] in each cell of a column of lists."""
    try:
        return read_lists(hits.table[column], size)
    except ValueError as error:
        raise damaged_cell(hits, error.args[0], column, f"a list of {size} numbers") from None


def require_columns(hits: Hits, wanted: Iterable[str], command: str) -> None:
    if absent := [name for name in wanted if name not in hits.table.columns]:
        raise DataError(f"{hits.name} lacks {listed(absent)}. Give all the columns that {command} wrote.")


def read_terms(hits: Hits, n_groups: int) -> Columns:
    """The arrays that `write_terms` wrote, with zeros for what is not known."""
    n_terms, n_cells = 2**hits.order, 3**hits.order
    counts = np.nan_to_num(list_column(hits, "cell_counts", n_cells * n_groups))
    if len(wrong := np.flatnonzero((counts < 0).any(1) | (counts.sum(1) != np.nan_to_num(hits.table["n"])))):
        raise damaged_cell(hits, wrong[0], "cell_counts", "the counts of its n samples")
    columns, (rows, others) = {"cell_counts": counts.reshape(-1, n_cells, n_groups)}, np.tril_indices(n_terms)
    for vector, matrix in _MATRIX_OF.items():
        values, matrices = list_column(hits, vector, n_terms), np.empty((len(hits), n_terms, n_terms))
        matrices[:, rows, others] = matrices[:, others, rows] = list_column(hits, matrix, len(rows))
        is_known, variances = ~np.isnan(values), np.einsum("rii->ri", matrices)
        is_wrong = (np.isnan(matrices) == (is_known[:, None] & is_known[..., None])).any((1, 2))
        is_wrong |= (variances <= 0).any(1) | (matrices**2 > 1.001 * variances[:, None] * variances[..., None]).any(
            (1, 2)
        )
        if is_wrong.any():
            raise damaged_cell(hits, int(is_wrong.argmax()), matrix, f"the {matrix} of its {vector}")
        columns |= {vector: np.nan_to_num(values), matrix: np.nan_to_num(matrices)}
    return columns
