import pytest

from episcan.errors import DataError
from episcan.io.read import read_dataset
from episcan.io.snp_sets import read_snp_set
from tests.reference.reading import random_study, write_fileset


@pytest.mark.parametrize(
    "content",
    [
        "rs3\nrs2\nrs3\n",
        '\ufeffSNP\r\n"rs2"\r\n\r\n rs3 \r\n',
        "rs2 rs3",
        "rs2, rs3",
        "# My candidate SNPs\nrs2, rs3, rs2\n",
        "1 2000 3000\t\n",
        "# candidates\nrs2\t1\t2000\nrs3\t1\t3000\n",
        '"","x"\n"1","rs2"\n"2","rs3"\n',
        "1 rs2 0 2000 G A\n1 rs3 0 3000 G A\n",
        "1:2000-3000\n",
        "chr1:1,500-3,999\n",
        "chr start end name\n1 2000 2000 a\nchr01 2500 3e+03 b\n",
        '"","chr","start","end"\n"1",1,2000,2000\n"2",1,3000,3000\n',
        "1;1500;2500\nrs3\n",
    ],
)
def test_ways_to_list_two_snps(fileset, save, content):
    indices, origin = read_snp_set(save(content), read_dataset(fileset))
    assert indices.tolist() == [1, 2]
    assert origin.notes[0].endswith(": 2 SNPs matched.")


def test_ucsc_intervals_leave_out_their_start(fileset, save):
    path = save("track name=genes\nchr1\t1000\t3000\tgene\t0\t+\n", "genes.bed")
    assert read_snp_set(path, read_dataset(fileset))[0].tolist() == [1, 2]


def test_what_matches_nothing_is_named(fileset, save):
    _, origin = read_snp_set(save("rs1 rs77\n2:1-9000\n"), read_dataset(fileset))
    assert "1 of its 2 IDs is not among the SNPs in use ('rs77'); 1 of its 1 region holds none" in origin.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("snp9\n", "matches no SNP.*'snp9'.*'rs1'"),
        ("rs1\n1:30-20", "line 2.*ends before"),
        ("1 1.000 2.500.000", "line 1"),
    ],
)
def test_refusals(fileset, save, content, message):
    with pytest.raises(DataError, match=message):
        read_snp_set(save(content), read_dataset(fileset))


def test_a_repeated_id_names_each_snp_that_has_it(tmp_path, save):
    codes, status = random_study()
    dataset = read_dataset(write_fileset(tmp_path / "s", codes, status + 1, ids=list("abaca")))
    assert read_snp_set(save("a"), dataset)[0].tolist() == [0, 2, 4]
    assert read_snp_set(save("a@1:3000"), dataset)[0].tolist() == [2]


def test_narrowing_comes_after_quality_control(tmp_path, save):
    codes, status = random_study(n_snps=7)
    codes[1] = 0
    prefix = write_fileset(tmp_path / "s", codes, status + 1, ["1", "1", "chr2", "3", "3", "4", "X"])
    dataset = read_dataset(prefix, chromosomes="1,2-3", extract=save("rs2 rs3 rs4 rs5 rs6"), exclude=save("rs4", "x"))
    assert dataset.snps.ids.tolist() == ["rs3", "rs5"]
    assert dataset.unnarrowed.snps.ids.tolist() == ["rs1", "rs3", "rs4", "rs5", "rs6"]
    assert list(dataset.origin.dropped_snps.values()) == [1] * 5
    assert read_dataset(prefix, exclude=save("")).unnarrowed is None
    with pytest.raises(DataError, match="`chromosomes` X leaves no SNPs"):
        read_dataset(prefix, chromosomes="X")
