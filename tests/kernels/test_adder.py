import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from episcan.data.genotypes import pack_bits
from episcan.kernels.adder import COLUMNS
from episcan.kernels.null_screen import count_margins
from episcan.kernels.panels import STRIDE, empty_panels, fill_panel


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 12, 15, 16, 17, 252, 255, 256, 257, 4032, 4033, 9000]),
    st.sampled_from([1, 37, COLUMNS]),
    st.sampled_from([0.02, 0.5, 1.0]),
)
def test_listed_rows_add_up_like_a_matrix_product(seed, samples, columns, density):
    rng = np.random.default_rng(seed)
    matrix = rng.random((columns, samples)) < np.linspace(1, 0, columns)[:, None]
    chosen = rng.random((2, 1, samples)) < density
    panels = empty_panels(columns, 1, -(-samples // 64))
    fill_panel(pack_bits(matrix)[:, None], 0, panels[0])
    sizes, totals = np.empty((2, 1), np.uint32), np.full((2, 1, 1, STRIDE), 99, np.uint16)
    count_margins(panels, pack_bits(chosen), samples, sizes, totals)
    np.testing.assert_array_equal(sizes, chosen.sum(2))
    np.testing.assert_array_equal(totals[:, 0, 0, :columns], chosen[:, 0].astype(int) @ matrix.T)
