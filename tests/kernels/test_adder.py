import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from episcan.data.genotypes import pack_bits
from episcan.kernels.adder import COLUMNS, STRIDE
from episcan.kernels.null_screen import Lists, Margins, count_margins
from episcan.kernels.panels import panels_of
from episcan.kernels.row_lists import word_spans


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 12, 15, 16, 17, 252, 255, 256, 257, 4032, 4093, 9000]),
    st.sampled_from([1, 37, COLUMNS]),
    st.sampled_from([0.02, 0.5, 1.0]),
)
def test_listed_rows_add_up_like_a_matrix_product(seed, samples, columns, density):
    rng = np.random.default_rng(seed)
    matrix = rng.random((columns, samples)) < np.linspace(1, 0, columns)[:, None]
    chosen = rng.random((2, 1, samples)) < density
    spans = word_spans(pack_bits(np.ones(samples, bool)))
    lists = Lists(spans, np.empty(samples + 200, np.uint32), np.empty((1, len(spans) - 1, 2), np.int64))
    margins = Margins(pack_bits(chosen).ravel(), np.empty((2, 1), np.int32), np.full((2, 1, 1, STRIDE), 99, np.int16))
    count_margins(panels_of(pack_bits(matrix)), lists, margins)
    np.testing.assert_array_equal(margins.sizes, chosen.sum(2))
    np.testing.assert_array_equal(margins.cases[:, 0, 0, :columns], chosen[:, 0].astype(int) @ matrix.T)
