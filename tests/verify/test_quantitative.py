"""Quantitative traits and adjusted scans on real genotypes: error rates, power, and other programs. Run with -s."""

import functools
import itertools
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.stats import zscore

import episcan
from episcan.data.trait import Quantitative
from episcan.io.samples.covariates import read_covariates
from episcan.models.adjustment import Adjustment
from episcan.models.batches import in_batches
from episcan.models.statistics import LRT
from tests.reference import measured, traps
from tests.verify.test_traps import ONE_THREAD, STUDIES, holds_its_level


class Mice:
    """Every seventh SNP is scanned, and untyped causal variants come from the others."""

    def __init__(self, folder):
        whole = episcan.read_dataset(folder / "mice", pheno=folder / "mice_covar.csv", pheno_name="Obesity.BMI")
        self.cages = np.unique(whole.samples.columns["cage"], return_inverse=True)[1]
        self.data, self.n = whole.select(np.arange(0, whole.n_snps, 7)), whole.n_samples
        self.typed, self.untyped = self.data.genotypes.codes(), np.delete(whole.genotypes.codes(), np.s_[::7], axis=0)

    def common(self, rng, codes):
        return rng.choice(np.flatnonzero(abs(codes.mean(1) - 1) < 0.5))

    def noise(self, rng):
        return rng.normal(size=self.n)

    def polygenic(self, rng):
        genetic = zscore(rng.normal(size=300) @ zscore(self.untyped[rng.choice(len(self.untyped), 300)], axis=1))
        return 0.6**0.5 * genetic + 0.1**0.5 * self.noise(rng)[self.cages] + 0.3**0.5 * self.noise(rng)

    def skewed(self, rng):
        loci = self.typed[[self.common(rng, self.typed) for _ in range(5)]]
        return np.exp(0.3 * zscore(loci, axis=1).sum(0) + 0.7 * self.noise(rng))

    def heavy_tails(self, rng):
        return rng.standard_t(3, self.n)

    def spread(self, rng):
        return self.noise(rng) * 3 ** (self.typed[self.common(rng, self.typed)] / 2)

    def untyped_variant(self, rng):
        return 0.6**0.5 * zscore(self.untyped[self.common(rng, self.untyped)]) + 0.4**0.5 * self.noise(rng)

    def interactions(self, values):
        data = self.data.updated(trait=Quantitative(values))
        return episcan.ii_scan(data, only="interaction", diagnostics=False, runner=ONE_THREAD).sets.tolist()


mice_of = functools.cache(Mice)


@pytest.mark.parametrize("name", ["noise", "polygenic", "skewed", "heavy_tails", "spread", "untyped_variant"])
def test_a_null_trait(shared_data, name):
    mice = mice_of(shared_data / "mice")
    calls = sum(bool(mice.interactions(getattr(mice, name)(np.random.default_rng(seed)))) for seed in range(STUDIES))
    print(f"\n{name}: a false call in {calls} of {STUDIES}")
    assert holds_its_level(calls)


def test_a_planted_pair(shared_data):
    mice, found = mice_of(shared_data / "mice"), 0
    for seed in range(STUDIES):
        rng, pair = np.random.default_rng(seed), [0, 0]
        while len(set(mice.data.snps.chromosomes[pair])) == 1:
            pair = sorted(mice.common(rng, mice.typed) for _ in range(2))
        found += pair in mice.interactions(mice.polygenic(rng) + 0.02**0.5 * zscore(mice.typed[pair], axis=1).prod(0))
    print(f"\nA pair with 2% of the variance: found in {found} of {STUDIES}")
    assert found >= 0.45 * STUDIES


def write_fileset(source, folder, values):
    for suffix in (".bed", ".bim"):
        shutil.copy(source.with_suffix(suffix), folder / f"study{suffix}")
    rows = [line.split()[:5] for line in source.with_suffix(".fam").read_text().splitlines()]
    (folder / "study.fam").write_text("".join(f"{' '.join(row)} {y}\n" for row, y in zip(rows, values, strict=True)))
    return folder / "study"


@pytest.mark.skipif(not shutil.which("gemma"), reason="GEMMA is not installed")
def test_the_heritability_is_gemmas(shared_data, tmp_path):
    mice = mice_of(shared_data / "mice")
    for name, values in {"BMI": mice.data.trait.values, "simulated": mice.polygenic(np.random.default_rng(0))}.items():
        study, gemma = write_fileset(shared_data / "mice/mice", tmp_path, values), ["gemma", "-bfile", "study"]
        data = episcan.read_dataset(study)
        (tmp_path / "snps").write_text("\n".join(data.snps.ids))
        (tmp_path / "one").write_text(data.snps.ids[0])
        for options in ("-gk 2 -snps snps -o k", "-k output/k.sXX.txt -snps one -lmm -o h"):
            subprocess.run([*gemma, *options.split()], cwd=tmp_path, check=True, capture_output=True)
        theirs = float(
            re.search(r"## pve estimate in the null model = (\S+)", (tmp_path / "output/h.log.txt").read_text())[1]
        )
        ours = episcan.fit_background(data).heritability
        print(f"\n{name}: heritability {ours}, GEMMA {theirs}")
        assert ours == pytest.approx(theirs, abs=0.05)


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="PLINK is not installed")
def test_the_additive_term_is_plinks(shared_data, tmp_path):
    study = write_fileset(shared_data / "crosses/bay_sha", tmp_path, np.random.default_rng(0).normal(size=403))
    plink = ["plink1.9", "--bfile", study, "--allow-no-sex", "--keep-allele-order", "--epistasis", "--epi1", "0.01"]
    subprocess.run([*plink, "--out", study], check=True, capture_output=True)
    rows = [line.split() for line in study.with_suffix(".epi.qt").read_text().splitlines()[1:]]
    table = episcan.follow_up(episcan.read_dataset(study), [(row[1], row[3]) for row in rows]).table
    assert len(rows) > 5 and table["beta"] == pytest.approx([float(row[4]) for row in rows], rel=1e-4)
    assert (table["beta"] / table["se"]) ** 2 == pytest.approx([float(row[5]) for row in rows], rel=1e-4)


def test_an_adjusted_scan_holds_the_best_of_an_exhaustive_refit(shared_data):
    clinical = shared_data / "penncath/penncath_clinical.csv"
    data = episcan.read_dataset(shared_data / "penncath/penncath_lite", pheno=clinical, pheno_name="CAD")
    data, covariates = read_covariates(data, None, ("sex", "age"))
    model, pairs = Adjustment.of(data, covariates, pcs=4).model, np.transpose(np.triu_indices(data.n_snps, 1))
    # Every pair is refitted to three decimals, and the best of them exactly.
    rough = in_batches(lambda sets: {"lrt": model.test(sets, LRT).rough.lrt}, pairs, episcan.Runner())["lrt"]
    lrt = model.test(pairs[np.argsort(-rough)[:2_000]], LRT).lrt
    for top in (100, 1_000):
        found = episcan.ii_scan(data, covariates=covariates, pcs=4, top=top).table["lrt"]
        assert found == pytest.approx(-np.sort(-lrt)[:top], abs=1e-5)


@pytest.mark.parametrize(
    ("n", "prevalence", "strength", "least_maf"),
    [(300, 0.5, 0.3, 0.05), (300, 0.5, 2, 0.05), (600, 0.1, 1, 0.05), (600, 0.25, 2.5, 0.2), (1_000, 0.04, 0.5, 0.1)],
)
def test_the_adjusted_screen_in_small_and_unbalanced_studies(n, prevalence, strength, least_maf):
    rng = np.random.default_rng(n)
    covariates = {"age": rng.normal(size=n), "group": rng.integers(2, size=n) * 1.0}
    codes = traps.draw(rng, 220, n, rng.uniform(least_maf, 0.5, (220, 1)))
    values = strength * sum(covariates.values()) + 0.5 * codes[:3].sum(0) + rng.logistic(size=n)
    data = measured.dataset(traps.with_gaps(rng, codes, 0.01), values > np.quantile(values, 1 - prevalence))
    pairs = np.transpose(np.triu_indices(220, 1))
    best = pairs[np.argsort(-Adjustment.of(data, covariates).model.test(pairs, LRT).lrt, kind="stable")]
    held = {}
    for top in (100, 1_000):
        found = episcan.ii_scan(data, covariates=covariates, top=top, diagnostics=False).sets
        held[top] = len(set(map(tuple, found.tolist())) & set(map(tuple, best[:top].tolist())))
    print(f"\n{n} samples, {prevalence:.0%} cases: {held}")
    assert held[100] == 100 and held[1_000] >= 990


@pytest.mark.parametrize("is_binary", [False, True])
def test_permutations_with_covariates(is_binary):
    """Ancestry and age drive the trait, and the last two SNPs interact in a second study of each seed."""
    calls, found = 0, 0
    for seed, effect in itertools.product(range(STUDIES), (0, 2)):
        rng = np.random.default_rng(seed)
        group, age = rng.integers(2, size=500), rng.normal(size=500)
        codes = traps.draw(rng, 25, 500, traps.population_frequencies(rng, 25, 0.1)[:, group])
        codes[-2:] = traps.draw(rng, 2, 500, np.float32(0.5))
        values = 1.5 * group + age + effect * traps.checkerboard(*codes[-2:]) + rng.logistic(size=500)
        data = measured.dataset(traps.with_gaps(rng, codes, 0.02), values > 1 if is_binary else values)
        options = {"covariates": {"group": group, "age": age}, "permutations": 19, "seed": seed, "diagnostics": False}
        result = episcan.ii_scan(data, top=1, runner=ONE_THREAD, **options)
        calls += not effect and result.table["p_fwer"][0] <= 0.05
        found += bool(effect) and result.table["verdict"][0] == "interaction"
    print(f"\nPermutations, binary {is_binary}: p_fwer <= 0.05 in {calls} of {STUDIES}; a real pair found in {found}")
    assert holds_its_level(int(calls)) and found > 0.8 * STUDIES
