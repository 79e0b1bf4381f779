"""Error rates and power with X, on the real genotypes of chromosomes 22 and X."""

import numpy as np
import pytest

import episcan
from tests.methods.scan.test_x_chromosome import interactions, with_risk

STUDIES = 100


@pytest.fixture(scope="module")
def real(shared_data):
    """The study, and its common SNPs on 22 and on X outside the pseudo-autosomal regions."""
    folder = shared_data / "formats"
    files = [folder / "chr22.vcf.gz", folder / "chrX.vcf.gz"]
    data = episcan.read_dataset(files, pheno=folder / "samples.tsv", pheno_name="status", include_x=True, maf=0.05)
    frequencies = data.counts.sum(1)[:, :3] @ np.arange(3) / 2 / data.n_samples
    is_common = (np.abs(frequencies - 0.5) < 0.2) & (np.abs(data.snps.positions - 8e7) < 7e7)
    return data, [np.flatnonzero(is_common & (data.snps.chromosomes == name)) for name in ("22", "X")]


@pytest.mark.parametrize("model", ["sex", "an effect in males", "an effect in females", "a pair"])
def test_only_a_planted_pair_is_an_interaction(real, model):
    (data, candidates), found = real, 0
    is_male = data.samples.sexes == 1
    for seed in range(STUDIES):
        snps = [np.random.default_rng(seed).choice(members) for members in candidates]
        a, x = data.genotypes.codes(snps) - 1.0
        effects = {"sex": 3.0 * is_male - 1.5, "a pair": a * x}
        effects |= {"an effect in males": 2.0 * is_male * a, "an effect in females": 2.0 * ~is_male * a}
        pairs = interactions(episcan.ii_scan(with_risk(data, effects[model], seed), least_rows=10, diagnostics=False))
        found += set(data.snps.ids[snps]) in pairs if model == "a pair" else bool(pairs)
    print(f"{model}: {found} of {STUDIES} studies of {data.n_snps} SNPs")
    assert found >= 0.9 * STUDIES if model == "a pair" else found <= 0.1 * STUDIES
