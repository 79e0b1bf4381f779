"""Results, covariate and gene files as people save them, and damaged."""

import contextlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episcan
from episcan.data.snp_index import Region
from tests.reference.follow_up import write_fileset

RESULTS = "snp1\tsnp2\tlrt\tallele1\tverdict\nrs0\trs1\t12.5\tT\tphantom\nNA\t'=x\tNA\tT\tNA\n"
COVARIATES = "IID,age,site\n" + "".join(f"s{k},{20.5 + k},{'North' if k % 3 else 'South'}\n" for k in range(40))
GENES = "chr1\t999\t100000\tAAA\nchr2\t0\t2000\tB B\n"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng = np.random.default_rng(0)
    codes, ids = rng.integers(3, size=(6, 40), dtype=np.uint8), {2: "NA", 3: "=x", 4: "snp1", 5: "snp2"}
    return episcan.read_dataset(
        write_fileset(tmp_path_factory.mktemp("data") / "s", codes, rng.random(40) < 0.5, ids=ids)
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "file"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        RESULTS,
        "\ufeff" + RESULTS.replace("\n", "\r\n"),
        "Hits;;;;\n" + RESULTS.replace("\t", ";").replace("12.5", "12,5") + ";;;;\n",
        '"","SNP1","SNP2","lrt","allele1","verdict"\n"1","rs0","rs1",12.5,TRUE,"phantom"\n"2",NA,"\'=x",NA,TRUE,NA\n',
    ],
)
def test_our_results_as_saved_again(data, saved, text):
    results = episcan.read_results(saved(text), data)
    assert results.snps == [("rs0", "rs1"), ("NA", "=x")]
    assert results.table["lrt"] == pytest.approx([12.5, np.nan], nan_ok=True)
    assert (results.table["allele1"].tolist(), results.table["verdict"].tolist()) == (["T", "T"], ["phantom", ""])


@pytest.mark.parametrize(
    "text",
    [
        "rs0 rs1\nrs1 rs7\n",
        "SNP_A,SNP_B\r\nrs0,rs1\r\nrs1,rs7\r\n",
        '"V1" "V2"\n"1" "rs0" "rs1"\n"2" "rs1" "rs7"\n',
        "snp1\tsnp2\nrs0\trs1\nrs1\trs7\n",
        "rs0\t1\trs1\t2\t50.1\tphantom\tsnp2\nrs1\t2\trs7\t3\t48.2\tphantom\tsnp2\n",
        "rs0\trs1\t0.5\nrs1\trs7\t0.1\n",
        "CHR1 SNP1 CHR2 SNP2  OR_INT  STAT  P \n 1  rs0  2  rs1  1.2  3.1 0.07 \n 2  rs1  3  rs7  inf  nan  nan \n",
    ],
)
def test_lists_of_pairs(data, saved, text):
    assert episcan.read_results(saved(text), data).snps == [("rs0", "rs1"), ("rs1", "rs7")]


def test_a_first_pair_with_a_p_is_not_taken_for_a_header(data, saved):
    assert episcan.read_results(saved("snp1 snp2 0.01\nrs0 rs1 0.2\n"), data).snps == [("snp1", "snp2"), ("rs0", "rs1")]


@pytest.mark.parametrize("first", [("rs8", "rs9"), ("snp1", "snp2"), ("snp1", "rs0")])
def test_a_first_pair_is_not_taken_for_a_header(data, saved, first):
    assert episcan.read_results(saved(" ".join(first) + "\nsnp1 rs1\n"), data).snps == [first, ("snp1", "rs1")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("snp1,snp2\nrs0,rs1\nrs0,\n", "line 3: a SNP's ID is empty"),
        ("snp1,snp2,lrt\nrs0,rs1,high\n", "line 2: column 'lrt' holds 'high'"),
        ("CHR SNP N_SIG N_TOT\n1 rs0 3 4\n", "SNP IDs in 1 of its columns"),
        ("x7 y7\nx8 y8\n", "No SNP of"),
    ],
)
def test_unusable_results(data, saved, text, message):
    with pytest.raises(episcan.DataError, match=message):
        episcan.follow_up(data, episcan.read_results(saved(text), data))


@pytest.mark.parametrize(
    "text",
    [
        COVARIATES,
        "\ufeff" + COVARIATES.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        COVARIATES.replace("22.5,North", "22.5, north "),
    ],
)
def test_covariates_as_saved(data, saved, text):
    _, covariates = episcan.read_covariates(data, saved(text))
    assert covariates["age"].tolist() == [20.5 + k for k in range(40)]
    assert covariates["site"].tolist() == ["North" if k % 3 else "South" for k in range(40)]


@pytest.mark.parametrize(("old", "new"), [("25.5", "unknown"), ("25.5", "<30"), (".5", " kg"), (".5", "%")])
def test_measurements_never_pass_for_categories(data, saved, old, new):
    with pytest.raises(episcan.DataError, match=r"'age' holds measurements, but .* is not a plain number"):
        episcan.read_covariates(data, saved(COVARIATES.replace(old, new)))


def test_points_that_may_mark_thousands_are_refused(data, saved):
    incomes = "".join(f"s{k};{900 + 61 * k:,}\n".replace(",", ".") for k in range(40))
    with pytest.raises(episcan.DataError, match=r"'900' and '1\.022'"):
        episcan.read_covariates(data, saved("IID;income\n" + incomes))


@pytest.mark.parametrize(
    "text",
    [
        GENES,
        'chr1 999 100,000 AAA\t\nchr2 0 2,000 "B B"\n',
        "chr1,999,100000,AAA,kinase [Source:HGNC;Acc:1]\nchr2,0,2000,B B,[a;b]\n",
        "# gene\tchr\tstart\tend\nAAA\tchr1\t999\t100000\nB B\tchr2\t0\t2000\n",
        "\ufefftrack name=genes\r\n# a comment\r\n" + GENES.replace("\n", "\t0\t+\r\n"),
        "Genes of 2024;;;\nchrom;start;end;name\n" + GENES.replace("\t", ";") + ";;;\n",
        '"","V1","V2","V3","V4"\n"1","chr1",999,1e+05,"AAA"\n"2","chr2",0,2000,"B B"\n',
        '"V1" "V2" "V3" "V4"\n"1" "chr1" 999 1e+05 "AAA"\n"2" "chr2" 0 2000 "B B"\n',
        "Gene ID\tGene start (bp)\tGene end (bp)\tChromosome/scaffold name\tGene name\n"
        "E1\t999\t100000\tchr1\tAAA\nE2\t0\t2000\tchr2\tB B\n",
        'Gene name,Chromosome,Start,End\nAAA,chr1,999,"100,000"\nB B,chr2,0,"2,000"\n',
    ],
)
def test_genes_as_saved(saved, text):
    genes = episcan.read_genes(saved(text))
    assert (genes.names, genes.regions) == (["AAA", "B B"], [Region("chr1", 1000, 100000), Region("chr2", 1, 2000)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t5\t9\n", "line 1.*has no name"),
        (GENES + "1\t9\t5\tC\n", "line 3.*ends before"),
        ("1,5x,9,C\n" + GENES.replace("\t", ","), "line 1"),
        ("1\t830.000\t850.000\tC\n" + GENES, "line 1"),
        ("1 830.000 850.000 C\n1 5 9 D\n", "line 1"),
        (GENES + "1\tfive\t9\tC\n", "line 3"),
        ("NC_01\t1\t5\tA\n", "Name them alike"),
        ("", "no intervals"),
    ],
)
def test_unusable_genes(data, saved, text, message):
    with pytest.raises(episcan.DataError, match=message):
        episcan.read_genes(saved(text)).at(data.snps)


def damaged(text):
    pieces = st.sampled_from(
        [b"", b"\t", b",", b";", b" ", b"\n", b'"', b"\\", b"\xff", b"-", b"NA", b"1e999", b"9" * 25]
    )
    edits = st.tuples(st.integers(0, len(text)), st.integers(0, 12), pieces | st.binary(max_size=3))

    def apply(changes):
        content = text.encode()
        for at, length, piece in changes:
            content = content[:at] + piece + content[at + length :]
        return content

    return st.lists(edits, min_size=1, max_size=4).map(apply)


@settings(max_examples=120)
@given(damaged(RESULTS) | damaged("rs0 rs1\nrs1 NA\n"))
def test_damaged_results_give_every_row_or_our_error(data, saved, content):
    with contextlib.suppress(episcan.EpiscanError):
        results = episcan.read_results(saved(content), data)
        assert len(episcan.follow_up(data, results, replication=True).table) == len(results)


@settings(max_examples=80)
@given(damaged(COVARIATES))
def test_damaged_covariates_are_used_or_give_our_error(data, saved, content):
    with contextlib.suppress(episcan.EpiscanError):
        covariates = episcan.read_covariates(data, saved(content))[1]
        result = episcan.follow_up(data, [("rs0", "rs1")], covariates=covariates)
        assert len(result.details()["covariates"]["names"]) == len(covariates)


@settings(max_examples=150)
@given(damaged(GENES))
def test_damaged_genes_are_placed_or_give_our_error(data, saved, content):
    with contextlib.suppress(episcan.EpiscanError):
        assert len(episcan.read_genes(saved(content)).at(data.snps)) == data.n_snps


@settings(max_examples=60)
@given(
    st.sampled_from(["tests", "alpha", "threshold", "permutations", "leads", "statistic", "scan"]),
    st.sampled_from([None, -1, 0, 1.5, True, 10**40, "x", [3], {"a": []}]),
)
def test_a_damaged_record_gives_a_result_or_our_error(data, tmp_path_factory, key, value):
    path = tmp_path_factory.mktemp("record") / "hits.tsv"
    scan = episcan.ii_scan(data, top=1)
    episcan.write_table(scan.table, path, episcan.Provenance(details=scan.details()))
    record = path.with_suffix(".tsv.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {key: value}))
    with contextlib.suppress(episcan.EpiscanError):
        assert episcan.follow_up(data, episcan.read_results(path, data)).summary()
