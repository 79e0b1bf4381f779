import numpy as np
import pytest

from episcan import DataError, StudyDesign, UsageError, read_penetrances, simulate_study
from episcan.simulate.penetrance import hardy_weinberg

# P0, whose MAF is 0.2, runs across the rows. The table is pure only that way round.
PURE = 0.3 + 0.2 * np.outer([0.48, -0.36, 0], [0.32, -0.64, 0])


def model_text(table):
    rows = "\n".join(",  ".join(map(str, row)) for row in table.tolist())
    return (
        "\n\n\n\nAttribute names:\tP0\tP1\nMinor allele frequencies:\t0.2\t0.4\nK: 0.3\nHeritability: 0.006\n"
        f"Ease-of-detection metric: 1.2E-3\nOdds ratio: 1.3\nTable has passed the row-sum test.\n\nTable:\n\n{rows}"
    )


TEXT = "Selected 2 EDM quantiles from a population of 1000 tables.\n" + model_text(PURE) + model_text(0.6 - PURE)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "my_Models.txt").write_text(TEXT, newline="\r\n")
    return tmp_path / "my_Models.txt"


@pytest.mark.parametrize(("model", "table"), [("table", PURE), ("table:2", 0.6 - PURE)])
def test_each_snp_gets_its_own_maf_so_that_the_model_stays_pure(path, model, table):
    study = simulate_study(StudyDesign(model, table=read_penetrances(path), snps=6, cases=5000, ld_block=3))
    ((planted,), codes) = study.planted, study.dataset().genotypes.codes()
    assert planted.effect.penetrances.tolist() == table.ravel().tolist()
    assert planted.effect.shares == pytest.approx(hardy_weinberg(0.4, 0.2))
    for snp, maf in zip(planted.snps, (0.4, 0.2), strict=True):
        block = codes[snp // 3 * 3 :][:3]
        assert block.reshape(6, -1).mean(1) / 2 == pytest.approx([maf] * 6, abs=0.016)
    assert study.truth()["maf"].tolist() == ["0.4,0.2"]


def test_simulate_takes_the_first_model_and_power_takes_them_all(cli, path, tmp_path):
    assert "holds 2 models" in cli("simulate", "--table", path, "--snps", 5, "-o", tmp_path / "s").stderr
    rows = cli("power", "--table", path, "--snps", 5, "--replicates", 1, "--method", "cmim").stdout.splitlines()[1:]
    assert [row.split("\t")[1:4:2] for row in rows] == [["table:1", "NA"], ["table:2", "NA"]]


def test_a_model_that_the_file_lacks_and_another_maf_are_refused(path):
    with pytest.raises(UsageError, match="holds 2 models"):
        StudyDesign("table:3", table=read_penetrances(path))
    with pytest.raises(UsageError, match="its own MAF"):
        simulate_study(StudyDesign("table", maf=0.2, table=read_penetrances(path)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.rpartition("\n")[0], "model 2, has 2 minor allele frequencies and 6 penetrances"),
        (TEXT.replace("Table:", ""), "no line 'Table:'"),
        (TEXT.replace("\t0.4", "\t0.7"), "'0.7' as a minor allele frequency"),
        (TEXT + "x", "as a penetrance"),
    ],
)
def test_a_damaged_file_is_refused(path, text, message):
    path.write_text(text)
    with pytest.raises(DataError, match=message):
        read_penetrances(path)
