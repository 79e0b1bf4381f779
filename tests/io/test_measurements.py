"""Reading a quantitative phenotype."""

import numpy as np
import pytest

from episcan.errors import DataError, UsageError
from episcan.io.samples.phenotype import Labels, read_trait

HEIGHTS = [f"{160 + 1.5 * k}" for k in range(12)]
CHANGES = [f"{2.5 * k - 16}" for k in range(12)]


def read(cells, **labels):
    return read_trait(np.array(cells, object), Labels(**labels), "f", plink=True)


def test_many_numbers_are_measurements_however_they_are_written():
    trait, note = read([*(cell.replace(".", ",") for cell in HEIGHTS), "NA", "", "-9", "1.7e2"])
    assert np.array_equal(trait.values, [*map(float, HEIGHTS), np.nan, np.nan, np.nan, 170], equal_nan=True)
    assert "-9 = missing, for 1 sample" in note


def test_few_numbers_are_measurements_only_on_request():
    assert read(["0", "1", "2", "3"], is_quantitative=True)[0].values.tolist() == [0, 1, 2, 3]
    with pytest.raises(DataError, match="quantitative"):
        read(["0", "1", "2", "3"])
    with pytest.raises(UsageError, match="cannot go with"):
        read(HEIGHTS, is_quantitative=True, case="160")


def test_minus_nine_among_its_neighbours_is_a_measurement():
    assert read([str(k) for k in range(-12, 3)])[0].values.tolist() == list(range(-12, 3))


@pytest.mark.parametrize(
    ("cells", "odd"), [(HEIGHTS, "<150"), (HEIGHTS, "inf"), (HEIGHTS, "-999"), (HEIGHTS, "9999"), (CHANGES, "-9")]
)
def test_an_odd_value_is_named(cells, odd):
    with pytest.raises(DataError, match=odd):
        read([*cells, odd])
