"""A VCF a chromosome and a phenotype table become a report in three commands, for each kind of trait."""

import gzip
from html import unescape

import numpy as np
import pandas as pd
import pytest

SAMPLES, SNPS_A_CHROMOSOME = 700, 8


def write_study(folder):
    """rs0 on chromosome 1 and rs8 on chromosome 2 interact in both traits."""
    rng = np.random.default_rng(5)
    codes, ids = rng.binomial(2, 0.45, (3 * SNPS_A_CHROMOSOME, SAMPLES)), [f"p{k}" for k in range(SAMPLES)]
    codes[-1] = rng.random(SAMPLES) < 0.02
    for chromosome, snps in enumerate(np.arange(len(codes)).reshape(3, -1), 1):
        lines = ["##fileformat=VCFv4.2", f"##contig=<ID={chromosome}>"]
        lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
        lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *ids]))
        for snp in snps:
            calls = np.array(["0/0", "0/1", "1/1"])[codes[snp]]
            lines.append("\t".join([f"{chromosome}\t{2_000_000 * (snp + 1)}\trs{snp}\tA\tG\t.\t.\t.\tGT", *calls]))
        (folder / f"chr{chromosome}.vcf.gz").write_bytes(gzip.compress("\n".join([*lines, ""]).encode()))
    age = rng.integers(30, 80, SAMPLES)
    effect = (codes[0] + codes[SNPS_A_CHROMOSOME]) % 2 + (age - 55) / 50
    traits = {"disease": (rng.logistic(size=SAMPLES) < 2 * effect - 1) * 1, "ldl": effect + rng.normal(3, 1, SAMPLES)}
    pd.DataFrame({"IID": ids, **traits, "age": age})[::-1].to_csv(folder / "traits.csv", index=False)
    return sorted(path.name for path in folder.glob("chr*.vcf.gz"))


@pytest.mark.parametrize(("trait", "model"), [("disease", "logistic model"), ("ldl", "linear model")])
def test_from_vcfs_to_a_report(cli, tmp_path, monkeypatch, trait, model):
    monkeypatch.chdir(tmp_path)
    vcfs = write_study(tmp_path)
    options = "--pheno", "traits.csv", "--pheno-name", trait, "--covar-name", "age", "--maf", 0.05
    runs = [
        cli("ii-scan", *vcfs, *options, "-o", "pairs.tsv"),
        cli("follow-up", "pairs.tsv", *vcfs, "-o", "refitted.tsv"),
        cli("report", "refitted.tsv", *vcfs, "-o", "report.html"),
    ]
    assert [(run.exit_code, "arning" in run.stderr) for run in runs] == [(0, False)] * 3
    assert all("1 interaction: rs0 x rs8" in run.stderr for run in runs[:2])
    page = unescape((tmp_path / "report.html").read_text())
    assert "One interaction among 253 pairs: rs0 \u00d7 rs8" in page
    for fact in (model, "23 SNPs in", "minor allele frequency below 0.05", "Both models were adjusted for age"):
        assert fact in page.partition("id=methods")[2]
