import numpy as np
import pytest

from episcan.errors import DataError, UsageError
from episcan.io.read import read_dataset
from episcan.io.samples.phenotype import Labels, code_status
from tests.reference.reading import joined, random_study, table_rows, write_fileset


def coded(values, case=None, control=None, plink=False):
    return code_status(np.array(values.split(" "), object), Labels(case, control), "f", plink=plink)


@pytest.mark.parametrize(
    ("values", "options", "status", "mapping"),
    [
        ("0 1 NA -9", {}, [0, 1, -1, -1], "1 = case, 0 = control"),
        ("1.0 2 1 ", {}, [0, 1, 0, -1], "2 = case, 1.0 = control"),
        ("Case control CASE", {}, [1, 0, 1], "Case = case, control = control"),
        ("TRUE FALSE", {}, [1, 0], "TRUE = case"),
        ("no yes", {}, [0, 1], "yes = case"),
        ("0 1 2", {"plink": True}, [-1, 0, 1], "0 = missing"),
        ("0 1", {"plink": True}, [0, 1], "1 = case, 0 = control"),
        ("0 1 2", {"plink": True, "case": "1"}, [-1, 1, 0], "1 = case, 2 = control"),
        ("0 1 2", {"case": "2", "control": "0"}, [0, -1, 1], "2 = case, 0 = control"),
        ("0 1 2", {"case": "1,2"}, [0, 1, 1], "1 or 2 = case"),
        ("red blue", {"control": "RED"}, [0, 1], "blue = case"),
    ],
)
def test_mappings(values, options, status, mapping):
    found, note = coded(values, **options)
    assert found.tolist() == status
    assert mapping in note


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ("0 1 2", {}, "'0', '1', '2'.*`case`"),
        ("red blue", {}, "'blue', 'red'.*`case`"),
        ("1 1", {}, "one group"),
        ("NA -9", {}, "missing for every sample"),
        (" ".join(f"{n}.5" for n in range(20)), {}, "quantitative"),
        ("0 1 2", {"case": "2"}, "both `case` and `control`"),
        ("0 1", {"case": "7"}, "No sample has '7'"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(DataError, match=message):
        coded(values, **options)


def test_one_value_cannot_be_both():
    with pytest.raises(UsageError, match="both name '1'"):
        coded("0 1", case="1", control="1.0")


def test_keeping_controls_does_not_make_cases_of_them(tmp_path, save):
    prefix = write_fileset(tmp_path / "s", random_study()[0], [0, 1, 2] * 20)
    keep = save(joined([f"F{at}", f"S{at}"] for at in range(60) if at % 3 < 2))
    with pytest.raises(DataError, match="0 cases and 20 controls"):
        read_dataset(prefix, keep=keep)


def test_no_phenotype_is_needed_on_request(save):
    codes, status = random_study()
    codes[0] = 0
    path = save(joined(row[:-1] for row in table_rows(codes, status)))
    dataset = read_dataset(path, require_phenotype=False, keep_monomorphic=True)
    assert (dataset.n_snps, dataset.status.tolist()) == (5, [-1] * 60)
    assert read_dataset(path, require_phenotype=False).n_snps == 4
