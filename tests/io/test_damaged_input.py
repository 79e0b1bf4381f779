"""Whatever a parser is fed, it returns a result or one of our own errors."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episcan.errors import EpiscanError
from episcan.io.read import read_dataset
from episcan.io.samples.joining import with_sample_columns
from tests.reference.reading import joined, random_study, table_rows, write_fileset

CODES, STATUS = random_study(8, 3)
IDS = [f"S{at}" for at in range(8)]
SAMPLES = joined([["FID", "IID", "CAD"], *([f"F{at}", IDS[at], 1 + at % 2] for at in range(8))], " ")
TABLE = joined(table_rows(CODES, STATUS, id=IDS, age=range(40, 48)))
RAW_ROWS = [[f"F{at}", IDS[at], 0, 0, 1, 1 + at % 2, at % 3, at // 3] for at in range(8)]
TRAW_HEADER = "CHR SNP (C)M POS COUNTED ALT " + " ".join(f"F{at}_S{at}" for at in range(8))

# By file name: its sound content (None for the fileset's own) and the option that takes it (None for DATA).
FILES = {
    "counts.csv": (TABLE, None),
    "counts.csv.gz": (gzip.compress(TABLE.encode(), mtime=0), None),
    "letters.txt": (joined(table_rows(CODES, STATUS, ('"A A"', '"A G"', '"G G"', "NA")), " "), None),
    "rows.csv": (joined([["VarSam", *STATUS], ["a", *CODES[0] % 3], ["b", *CODES[1] % 3]]), None),
    "study.raw": ("FID IID PAT MAT SEX PHENOTYPE a_G b_T\n" + joined(RAW_ROWS, " "), None),
    "study.traw": (TRAW_HEADER + "\n1 a 0 5 G A 0 1 2 0 1 2 0 1\n1 b 0 9 T C 1 1 NA 0 1 2 0 0\n", None),
    "study.bed": (None, None),
    "study.bim": (None, None),
    "study.fam": (None, None),
    "pheno.txt": (SAMPLES, "pheno"),
    "keep.txt": (joined([f"F{at}", IDS[at]] for at in range(8)), "keep"),
    "remove.txt": ("S1\nS2\n", "remove"),
    "covar.csv": (SAMPLES.replace(" ", ","), "covar"),
    "set.txt": ("rs1\n1:1,500-2500\nchr1 2600 3e+03 gene\n", "extract"),
}
PIECES = [*(bytes([byte]) for byte in b'\n\r\t ,;"#/|:-._0129Aae\x00\xff'), b"NA", b"1e999", b"9" * 5000, "²٣".encode()]
EDITS = st.lists(
    st.tuples(st.integers(0, 400), st.sampled_from([0, 0, 1, 1, 2, 7, 30, 1000]), st.sampled_from([b"", *PIECES])),
    min_size=1,
    max_size=5,
)


def read(prefix, path, option):
    if option == "covar":
        dataset = read_dataset(prefix)
        assert all(len(values) == 8 for values in with_sample_columns(path, dataset)[0].samples.columns.values())
        return dataset
    return read_dataset(prefix, **{option: path}) if option else read_dataset(path)


@pytest.mark.parametrize("name", FILES)
def test_damaged_file(tmp_path, name):
    prefix, path = write_fileset(tmp_path / "study", CODES, STATUS + 1), tmp_path / name
    content, option = FILES[name]
    sound = content.encode() if isinstance(content, str) else content or path.read_bytes()
    path.write_bytes(sound)
    assert read(prefix, path, option).n_snps >= 2

    @settings(max_examples=80)
    @given(EDITS)
    def check(edits):
        damaged = sound
        for place, size, piece in edits:
            at = place % (len(damaged) + 1)
            damaged = damaged[:at] + piece + damaged[at + size :]
        path.write_bytes(damaged)
        try:
            dataset = read(prefix, path, option)
        except EpiscanError as error:
            assert "\n" not in str(error)
            assert len(str(error)) < 1500
        else:
            assert dataset.genotypes.codes().shape == (len(set(dataset.snps.ids)), len(dataset.samples.ids))
            assert dataset.n_cases and dataset.n_controls

    check()
