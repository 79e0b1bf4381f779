"""Writers of one study in every format. SNPs are rs1, rs2, ... with G counted and A the other allele."""

import gzip

import numpy as np

from tests.reference.reading import joined, write_fileset

VCF_HEADER = (
    "##fileformat=VCFv4.2\n"
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">\n'
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">\n'
    '##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probabilities">\n'
)
HAPMAP_HEADER = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode".split()  # noqa: SIM905


def ids_of(calls):
    return [f"S{at}" for at in range(len(calls[0]))]


def spelled(codes, spelling):
    return np.array(spelling.split(","))[codes].tolist()


def sites(codes):
    """Each SNP's chromosome, ID and position."""
    return [(1, f"rs{at + 1}", 1000 * (at + 1)) for at in range(len(codes))]


def people(status):
    return [[f"F{at}", f"S{at}", 0, 0, 1 + at % 2, value + 1] for at, value in enumerate(status)]


def vcf_text(rows, ids=None):
    """A VCF of rows (chromosome, position, ID, ALT, FORMAT, cells), whose REF is A."""
    contigs = "".join(f"##contig=<ID={name}>\n" for name in dict.fromkeys(row[0] for row in rows))
    header = ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *(ids or ids_of([rows[0][-1]]))]
    body = [[*row[:3], "A", row[3], ".", ".", ".", row[4], *row[5]] for row in rows]
    return VCF_HEADER + contigs + joined([header, *body], "\t")


def vcf_rows(codes):
    calls = spelled(codes, "0/0,0|1,1/1,./.")
    return [(on, at, name, "G", "GT", cells) for (on, name, at), cells in zip(sites(codes), calls, strict=True)]


def write_vcf(path, codes, status):
    text = vcf_text(vcf_rows(codes)).encode()
    path.write_bytes(gzip.compress(text, mtime=0) if path.suffix == ".gz" else text)


def convert_vcf(text_path, path):
    from cyvcf2 import VCF, Writer

    source = VCF(str(text_path))
    writer = Writer(str(path), source, "wb" if path.suffix == ".bcf" else "wz")
    for record in source:
        writer.write_record(record)
    writer.close()


def write_with_htslib(path, codes, status):
    write_vcf(path.with_name("plain"), codes, status)
    convert_vcf(path.with_name("plain"), path)


def write_pgen(path, codes, status):
    """`codes` may be dosages, with NaN for missing ones."""
    import pgenlib

    are_dosages = codes.dtype.kind == "f"
    with pgenlib.PgenWriter(bytes(path), codes.shape[1], len(codes), False, dosage_present=are_dosages) as writer:
        if are_dosages:
            writer.append_dosages_batch(np.nan_to_num(codes, nan=-9))
        else:
            writer.append_biallelic_batch(codes.astype(np.int8))
    variants = [[on, at, name, "A", "G"] for on, name, at in sites(codes)]
    path.with_suffix(".pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + joined(variants, "\t"))
    samples = [[*row[:2], *row[4:]] for row in people(status)]
    path.with_suffix(".psam").write_text("#FID\tIID\tSEX\tPHENO1\n" + joined(samples, "\t"))


def write_bgen(path, codes, status):
    """`codes` may be dosages, with NaN for missing ones."""
    from bgen import BgenWriter

    dosages = np.where(codes == 3, np.nan, codes)
    with BgenWriter(path, codes.shape[1]) as writer:
        for (on, name, at), row in zip(sites(codes), dosages, strict=True):
            probabilities = np.maximum(1 - np.abs(row[:, None] - np.arange(3)), 0)
            writer.add_variant(name, name, str(on), at, ["A", "G"], probabilities, bit_depth=16)
    path.with_suffix(".bgen.bgi").unlink()
    samples = [[*row[:2], 0, row[4], row[5] - 1] for row in people(status)]
    path.with_suffix(".sample").write_text("ID_1 ID_2 missing sex sick\n0 0 0 D B\n" + joined(samples, " "))


def write_ped(path, codes, status, spelling="A A,A G,G G,0 0"):
    calls = spelled(codes.T, spelling)
    path.write_text(joined([[*row, *cells] for row, cells in zip(people(status), calls, strict=True)], " "))
    path.with_suffix(".map").write_text(joined([[on, name, 0, at] for on, name, at in sites(codes)], "\t"))


def write_tped(path, codes, status):
    calls = zip(sites(codes), spelled(codes, "A A,G A,G G,0 0"), strict=True)
    path.write_text(joined([[on, name, 0, at, *cells] for (on, name, at), cells in calls], "\t"))
    path.with_suffix(".tfam").write_text(joined(people(status), " "))


def write_hapmap(path, codes, status, spelling="AA,AG,GG,NN"):
    calls = zip(sites(codes), spelled(codes, spelling), strict=True)
    rows = [[name, "A/G", on, at, "+", *["NA"] * 6, *cells] for (on, name, at), cells in calls]
    path.write_text(joined([HAPMAP_HEADER + ids_of(codes), *rows], "\t"))


def cross_rows(codes, status, spelling="A,H,B,-"):
    """R/qtl's table: names, chromosomes, positions, and then the samples."""
    chromosomes, names, positions = zip(*sites(codes), strict=True)
    samples = zip(ids_of(codes), status, spelled(codes.T, spelling), strict=True)
    head = [["id", "status", *names], ["", "", *chromosomes], ["", "", *(at / 1e6 for at in positions)]]
    return head + [[name, value, *cells] for name, value, cells in samples]


def _text(rows_of):
    return lambda path, codes, status: path.write_text(joined(rows_of(codes, status)))


WRITERS = {
    "study.bed": lambda path, codes, status: write_fileset(path, codes, status + 1),
    "study.vcf": write_vcf,
    "study.vcf.gz": write_vcf,
    "study.vcf.bgz": write_with_htslib,
    "study.bcf": write_with_htslib,
    "study.pgen": write_pgen,
    "study.bgen": write_bgen,
    "study.ped": write_ped,
    "compound.ped": lambda *study: write_ped(*study, spelling="AA,GA,GG,00"),
    "study.tped": write_tped,
    "study.hmp.txt": write_hapmap,
    "iupac.hmp.txt": lambda *study: write_hapmap(*study, spelling="A,R,G,N"),
    "cross.csv": _text(cross_rows),
    "pairs.csv": _text(lambda *study: cross_rows(*study, spelling="CC,CB,BB,NA")),
    "rotated.csv": _text(lambda *study: zip(*cross_rows(*study), strict=True)),
}
"""By a file name, what writes it. Each holds the SNPs' places."""


def write_study(folder, name, codes, status):
    """The study as the file `name`, and the keywords that give `read_dataset` its phenotype."""
    WRITERS[name](folder / name, codes, status)
    if not any(part in name for part in ("vcf", "bcf", "hmp")):
        return folder / name, {}
    (folder / "pheno.csv").write_text(joined([["id", "sick"], *zip(ids_of(codes), status, strict=True)]))
    return folder / name, {"pheno": folder / "pheno.csv"}
