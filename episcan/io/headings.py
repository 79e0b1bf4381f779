"""The names that people give to the columns of their files, and what those columns hold."""

import re
from collections.abc import Container, Sequence

from episcan.data.table import Texts
from episcan.io.cells import plain_name

# Each is matched against a whole `plain_name`.
FAMILY = re.compile(r"fid|fam(ily)?(id)?|ped(igree)?id")
SAMPLE = re.compile(
    r"iid|[es]?id|(sample|subject|subj|individual|indiv|ind|patient|participant|person|animal|mouse)"
    r"(id|name|no|number)?|name"
)
SNP = re.compile(r"(snp|rs|marker|variant)s?(ids?|name)?")
FEATURE = re.compile(r"(gene|orthogroup|kmer|unitig|pattern)s?(ids?|name)?")
"""What a table of presence and absence lists."""
SNP_IN_LIST = re.compile(rf"{SNP.pattern}|x|v1|id|name")
"""In a file that can only list SNPs, vaguer names will do."""
SNP_OF_PAIR = re.compile(r"(snp|rs|id|marker|variant|locus|first|second|name|col|column|v|x)*[12ab]?")
CHROMOSOME = re.compile(r"chr|chrom|chromosome(scaffold)?(name)?|seqnames?")
REGION = re.compile(r"regions?")
START = re.compile(r".*start.*")
END = re.compile(r".*(end|stop).*")
GENE = re.compile(r"(gene|hgnc)?(name|symbol)|gene")


def is_heading(cell: str, *kinds: re.Pattern[str], known: Container[str] = ()) -> bool:
    """Whether a cell names a column of one of these kinds, and is none of the `known` IDs."""
    return cell not in known and any(kind.fullmatch(plain_name(cell)) for kind in kinds)


def find_column(names: Sequence[str], kind: re.Pattern[str]) -> int | None:
    """The first of `names` that heads a column of this kind."""
    return next((at for at, name in enumerate(names) if is_heading(name, kind)), None)


def sample_id_columns(names: Sequence[str]) -> tuple[int | None, int | None]:
    """Which of `names` are the family ID and the individual ID, if any. IID is preferred, and `name` comes last."""
    plain = {at: plain_name(name) for at, name in enumerate(names) if not name[-1:].isdigit()}
    family = [at for at, name in plain.items() if FAMILY.fullmatch(name)]
    individual = sorted((name != "iid", name == "name", at) for at, name in plain.items() if SAMPLE.fullmatch(name))
    return family[0] if family else None, individual[0][-1] if individual else None


def are_row_numbers(cells: Texts) -> bool:
    """R numbers rows from 1 and pandas from 0. Joining on those would be joining by order."""
    first = int(cells[:1].tolist() == ["1"])
    return cells.tolist() == list(map(str, range(first, first + len(cells))))
