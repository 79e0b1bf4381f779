import numpy as np
import pytest

from episcan.data import genotypes
from episcan.data.genotypes import BED_MAGIC, BedFile


@pytest.mark.parametrize("width", [1, 777, 9000])
@pytest.mark.parametrize("rows", [[], [59], [59, 0, 12, 13, 12, 25, 26, 58], range(60), range(7, 15), [9, 5, 5, 8]])
def test_rows_on_disk_are_read_in_any_order(tmp_path, monkeypatch, width, rows):
    monkeypatch.setattr(genotypes, "_WINDOW_BYTES", 13 * width)
    bed = np.random.default_rng(1).integers(0, 256, (60, width), np.uint8)
    (tmp_path / "a.bed").write_bytes(BED_MAGIC + bed.tobytes())
    rows = np.array(rows, np.intp)
    assert np.array_equal(BedFile(tmp_path / "a.bed", 60, 4 * width - 1).read(rows), bed[rows])
