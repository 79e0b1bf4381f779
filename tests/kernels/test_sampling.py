import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from episcan.data.genotypes import Genotypes, pack_bed
from episcan.io.genotypes.writing import csv_rows
from episcan.kernels.sampling import draw_children, spoil_calls
from episcan.simulate.design import StudyDesign
from episcan.simulate.sources import Drawn, bed_words, words_for
from tests.reference import simulation as reference

keys, samples, rates = st.integers(0, 2**64 - 1), st.integers(1, 70), st.sampled_from([0.0, 0.01, 0.3, 0.5, 0.99])


def words_of(codes):
    return bed_words(Genotypes.from_codes(codes), slice(None))


def codes_of(words, n_samples):
    return Genotypes.from_bed(words.view(np.uint8)[:, : -(-n_samples // 4)], len(words), n_samples).codes()


@given(keys, st.integers(1, 6), samples, st.integers(1, 4), rates, st.data())
def test_genotypes_match_the_reference_in_any_rectangle(key, n_snps, n_samples, block, r2, data):
    causal, codes = data.draw(st.integers(0, n_snps - 1)), np.random.default_rng(key).integers(0, 3, (1, n_samples))
    design = StudyDesign("null", ld_block=block, ld_r2=r2)
    source = Drawn(design, n_snps, np.uint64(key), np.array([causal]), np.array([0.3]), words_of(codes))
    expected = reference.genotypes(key, n_snps, n_samples, block, r2**0.5, (0.05, 0.5), {causal: (0.3, codes[0])})
    n_words = words_for(n_samples)
    whole = source.rows(range(n_snps), range(n_words))
    assert (codes_of(whole, n_samples) == expected).all()
    last_block = (n_snps - 1) // block * block
    assert (source.rows(range(last_block, n_snps), range(n_words - 1, n_words)) == whole[last_block:, -1:]).all()


@given(keys, st.sets(st.integers(0, 15), min_size=1), samples, st.integers(1, 4), rates, st.integers(1, 3))
def test_children_match_the_reference_at_any_snps(key, snps, n_samples, block, correlation, n_ancestries):
    snps, people = np.array(sorted(snps)), np.random.default_rng(key).integers(0, 9, (2, n_samples), np.uint64)
    out, linkage = np.empty((len(snps), words_for(n_samples)), np.uint64), (block, 2 * block, correlation)
    frequencies = 0.05, 0.5, np.array([1, 3]), np.array([0.3, 0.1]), 0.2, n_ancestries
    draw_children(np.uint64(key), snps, *linkage, *frequencies, *people, out)
    settings = *linkage, (0.05, 0.5), {1: 0.3, 3: 0.1}, 0.2, n_ancestries
    expected = [
        [reference.child_genotype(key, snp, *person, *settings) for person in people.T.tolist()]
        for snp in snps.tolist()
    ]
    assert codes_of(out, n_samples).tolist() == expected


@given(keys, samples, rates, rates)
def test_errors_and_missing_calls_match_the_reference(key, n_samples, error, missing):
    codes = np.random.default_rng(key).integers(0, 4, (2, n_samples))
    words = words_of(codes)
    spoil_calls(np.uint64(key), 0, 0, error, missing, words)
    assert (codes_of(words, n_samples) == reference.spoiled(key, codes, error, missing)).all()


@given(keys, st.sampled_from([1, 3, 300]), st.integers(1, 200))
def test_planes_join_into_bed_rows_and_spell_as_text(key, n_snps, n_samples):
    codes = np.random.default_rng(key).integers(0, 4, (n_snps, n_samples))
    words = words_of(codes)
    assert (words.view(np.uint8)[:, : n_samples // 4] == pack_bed(codes)[:, : n_samples // 4]).all()
    lines = [",".join(["s", *(["0", "1", "2", "NA"][code] for code in row), "1"]) for row in codes.T]
    assert csv_rows(words, [b"s"] * n_samples, np.ones(n_samples, np.int8)).decode().splitlines() == lines
