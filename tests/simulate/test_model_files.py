import pytest

from episcan import DataError, StudyDesign, read_frequencies, read_penetrances, simulate_study

RISKS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 1.0)
CELLS = [(i, j, RISKS[3 * i + j]) for i in range(3) for j in range(3)]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "model.txt").write_bytes(text.encode())
        return tmp_path / "model.txt"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "0 0.1 0.2\n0.3 0.4 0.5\n0.6 0.7 1\n",
        "\ufeff0;0,1;0,2\r\n0,3;0,4;0,5\r\n0,6;0,7;1\r\n\r\n",
        "# my model\n,BB,Bb,bb\nAA,0,.1,.2\nAa,.3,.4,.5\naa,.6,.7,1\n",
        "BB Bb bb\nAA 0 .1 .2\nAa .3 .4 .5\naa .6 .7 1\n",
        "\tbb\tBb\tBB\naa\t1\t.7\t.6\nAa\t.5\t.4\t.3\nAA\t.2\t.1\t0\n",
        ",0,1,2\n0,0,.1,.2\n1,.3,.4,.5\n2,.6,.7,1\n",
        '"V1","V2","V3"\n0,.1,.2\n.3,.4,.5\n.6,.7,1\n',
        '"","V1","V2","V3"\n"1",0,.1,.2\n"2",.3,.4,.5\n"3",.6,.7,1\n',
        "\n".join(map(str, RISKS)),
        ",".join(map(str, RISKS)),
        "p00 p01 p02 p10 p11 p12 p20 p21 p22\n" + " ".join(map(str, RISKS)),
        "a b penetrance\n" + "".join(f"{i} {j} {risk}\n" for i, j, risk in reversed(CELLS)),
        "".join(f"{['AA', 'Aa', 'aa'][i]}{['BB', 'Bb', 'bb'][j]},{risk}\n" for i, j, risk in CELLS),
    ],
)
def test_penetrances_are_read_in_any_usual_layout(saved, text):
    assert read_penetrances(saved(text)) == RISKS


def test_a_table_of_zeros_and_ones_is_not_taken_for_labels(saved):
    assert read_penetrances(saved("0 1 0\n1 0 1\n0 1 0\n")) == (0, 1, 0, 1, 0, 1, 0, 1, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 .1 .2\n.3 1.4 .5\n.6 .7 1\n", "line 2: column 2 holds '1.4'"),
        ("0 .1 .2\n.3 .4 .5\nx .7 1\n", "line 3: column 1 holds 'x'"),
        ("0 .1\n.3 .4\n.6 .7\n", "2 columns"),
        ("0 .1 .2\n" * 5, "5 rows"),
        ("0 .1 .2\n.3 .4 .5\n", "2 rows"),
        (".1 .1 .2\n" * 4, "4 rows"),
        ("AA 0 .1 .2\nAa .3 .4 .5\nAa .6 .7 1\n", "exactly once"),
        ("GG 0 .1 .2\nGT .3 .4 .5\nTT .6 .7 1\n", "line 1"),
    ],
)
def test_bad_penetrances_are_refused(saved, text, message):
    with pytest.raises(DataError, match=message):
        read_penetrances(saved(text))


def test_counts_are_exact_and_scale_to_other_sizes(saved):
    counts = read_frequencies(saved("SNP,code,cases,controls\nx,0,5,10\nx,1,3,9\nx,2,2,1\ny,1,10,20\n"))
    own = simulate_study(StudyDesign("frequencies", frequencies=counts)).dataset()
    assert own.counts.tolist() == [[[10, 9, 1, 0], [5, 3, 2, 0]], [[0, 20, 0, 0], [0, 10, 0, 0]]]
    scaled = simulate_study(StudyDesign("frequencies", frequencies=counts, cases=101, controls=40)).dataset()
    assert scaled.counts[0].tolist() == [[20, 18, 2, 0], [51, 30, 20, 0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("x,3,1,1\n", "line 2"), ("x,0,1,1\nx,0,2,2\n", "line 3.*twice"), ("x,0,0,1\n", "no cases"), ("", "no SNPs")],
)
def test_bad_counts_are_refused(saved, rows, message):
    with pytest.raises(DataError, match=message):
        read_frequencies(saved("snp,code,cases,controls\n" + rows))


def test_breast_cancer_has_the_counts_of_the_papers_table(shared_data):
    table = read_frequencies(shared_data / "published" / "breast_cancer_26snp.tsv")
    data = simulate_study(StudyDesign("breast-cancer"), seed=5).dataset()
    assert data.counts[:, :, :3].tolist() == [[list(snp.controls), list(snp.cases)] for snp in table]
    assert data.snps.ids.tolist() == [snp.snp for snp in table]
    assert data.snps.counted_alleles.tolist() == [snp.counted_allele for snp in table]


@pytest.mark.parametrize("count", ["1,200", "1.200", "1.000"])
def test_a_count_with_a_thousands_separator_is_not_read_as_a_fraction(saved, count):
    with pytest.raises(DataError, match=r"line 3.*thousands"):
        read_frequencies(saved(f"snp;code;cases;controls\nx;0;950;900\nx;1;{count};800\n"))


def test_percentages_may_have_three_decimals(saved):
    (snp,) = read_frequencies(saved("snp;code;cases;controls\nx;0;87,500;1.000\nx;1;12,500;0.000\n"))
    assert (snp.cases, snp.controls) == ((87.5, 12.5, 0), (1, 0, 0))
