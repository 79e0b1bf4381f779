from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations, product

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan.kernels.search import boolean, grammar, swarm
from episcan.kernels.search.best_rules import contents, empty_best_rules, offer_rules
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.scores import CHI_SQUARE, LIKELIHOOD_RATIO, PRODUCT, RULE_SET, SUM_AND_PRODUCT, Objective
from episcan.methods.gaba import Gaba
from episcan.methods.gearm import Gearm
from episcan.methods.search.beam import Beam
from episcan.methods.search.study import scored, study_of, tables
from episcan.methods.search.support import added_by, scored_sets
from tests.reference import searches as slow

seeds = st.integers(0, 2**32)
sizes = st.sampled_from([20, 63, 64, 65, 511, 513, 1100])
rules = st.lists(
    st.lists(st.tuples(st.integers(0, 4), st.sets(st.integers(0, 2), min_size=1)), min_size=1, max_size=3),
    min_size=1,
    max_size=3,
)


def packed_study(*arguments):
    codes, status = slow.random_study(*arguments)
    return codes, status, study_of(slow.dataset(codes, status))


@given(seeds, sizes, st.sampled_from([0, 0.2]), rules, st.integers(0, 1))
def test_counts_and_statistics(seed, n, missing, terms, predicts):
    codes, status, study = packed_study(seed, 5, n, missing)
    rule, counts = slow.pack(terms, predicts), slow.table(terms, codes, status)
    assert tables(study, [rule]).tolist() == [counts]
    for kind, name in ((CHI_SQUARE, "pearson"), (LIKELIHOOD_RATIO, "log-likelihood")):
        expected = slow.signed_statistic(counts, predicts, name) - 1.5 * rule[0]
        assert scored(study, Objective(kind, 1.5), [rule])[1][0] == pytest.approx(expected, abs=1e-4)


@given(seeds, sizes, rules, st.integers(0, 1))
def test_the_papers_fitnesses(seed, n, terms, predicts):
    codes, status, study = packed_study(seed, 5, n)
    sensitivity, specificity = slow.accuracies(slow.table(terms, codes, status), predicts)
    product_, total = (
        scored(study, Objective(kind), [slow.pack(terms, predicts)])[1][0] for kind in (PRODUCT, SUM_AND_PRODUCT)
    )
    assert product_ == pytest.approx(sensitivity * specificity)
    assert total == pytest.approx(sensitivity + specificity + sensitivity * specificity)


@pytest.mark.parametrize("kind", [PRODUCT, SUM_AND_PRODUCT, CHI_SQUARE, LIKELIHOOD_RATIO])
def test_missing_calls_do_not_raise_the_best_score_of_noise(kind):
    rng = np.random.default_rng(0)
    codes = rng.binomial(2, 0.5, (2000, 400))
    codes[1000:][rng.random((1000, 400)) < 0.8] = 3
    study = study_of(slow.dataset(codes, np.arange(400) % 2))
    scores = scored(study, Objective(kind), [slow.pack([[(snp, {1})]], 1) for snp in range(2000)])[1]
    (low, high), (_, sparse_high) = np.quantile(scores.reshape(2, -1), [0.5, 0.95], axis=1).T
    assert sparse_high < high + 0.25 * (high - low)


@given(st.lists(st.tuples(rules, st.integers(0, 1)), min_size=1, max_size=40), st.integers(1, 12))
def test_a_list_keeps_the_best_distinct_rules_in_order_of_arrival(offers, capacity):
    def canonical(terms, predicts):
        return sorted(sorted((snp, sorted(passing)) for snp, passing in term) for term in terms), predicts

    offers += [([term[::-1] for term in terms[::-1]], predicts) for terms, predicts in offers]
    rows = np.array([np.resize(slow.pack(*offer), 11) for offer in offers])
    best_rules = empty_best_rules(1, capacity, 9)
    offer_rules(best_rules, rows, rows[:, 0] % 4 * 1.0)
    expected = []
    for row in sorted(range(len(rows)), key=lambda row: -(rows[row, 0] % 4)):
        if canonical(*offers[row]) not in expected:
            expected.append(canonical(*offers[row]))
    assert [canonical(slow.unpack(rule), rule[1]) for rule in contents(best_rules, 0)[0]] == expected[:capacity]


@given(seeds, st.sampled_from([60, 520]), st.sampled_from([0, 0.2]), st.integers(0, 1))
def test_a_wide_beam_finds_the_best_conjunction(seed, n, missing, predicts):
    _, _, study = packed_study(seed, 5, n, missing)
    beam = Beam(study, Objective(CHI_SQUARE), predicts, [100] * 3)
    for size in (1, 2, 3):
        beam.reach(size)
        every = [
            slow.pack([list(zip(snps, genotypes, strict=True))], predicts)
            for snps in combinations(range(5), size)
            for genotypes in product(({0}, {1}, {2}), repeat=size)
        ]
        assert beam.best(size, 100)[1].tolist() == sorted(scored(study, Objective(CHI_SQUARE), every)[1])[::-1][:100]


@given(seeds, st.sampled_from([60, 520]), st.sampled_from([0, 0.2]), st.integers(0, 1))
def test_the_beam_scores_boolean_models_as_the_evaluator_does(seed, n, missing, predicts):
    _, _, study = packed_study(seed, 5, n, missing)
    objective = Objective(LIKELIHOOD_RATIO, 2.0, allows_or=True)
    beam = Beam(study, objective, predicts, [40] * 5)
    for size in range(1, 6):
        beam.reach(size)
        models, scores = beam.best(size, 40)
        assert (models[:, 0] == size).all()
        assert scores.tolist() == scored(study, objective, list(models))[1].tolist()
    assert any(len(slow.unpack(model)) > 1 for model in beam.best(2, 40)[0])


@given(seeds, st.sampled_from([60, 520]), st.sampled_from([0, 0.2]))
def test_rule_sets_score_their_bayes_factor(seed, n, missing):
    codes, status, study = packed_study(seed, 4, n, missing)
    beam = Beam(study, Objective(RULE_SET), 1, [10] * 3)
    for size in (1, 2, 3):
        beam.reach(size)
        expected = [slow.log_bayes_factor(list(snps), codes, status) for snps in combinations(range(4), size)]
        assert beam.best(size, 10)[1] == pytest.approx(sorted(expected)[::-1], abs=1e-4)


@given(seeds, st.sampled_from([0, 0.2]), st.integers(1, 4))
def test_given_sets_score_their_posterior_odds(seed, missing, order):
    codes, status, study = packed_study(seed, 6, 130, missing)
    sets = np.array(list(combinations(range(6), order)))[:4]
    expected = [slow.log_bayes_factor(list(snps), codes, status) - order * np.log(3) for snps in sets]
    assert scored_sets(study, sets)[1] == pytest.approx(expected, abs=1e-3)


@given(seeds, st.sampled_from([0, 0.2]), rules, st.integers(0, 1))
def test_what_a_snp_adds_is_tested_among_those_it_decides(seed, missing, terms, predicts):
    codes, status, study = packed_study(seed, 5, 130, missing)
    snp, groups = terms[0][0][0], defaultdict(list)
    for sample, calls in enumerate(codes.T.tolist()):
        groups[tuple(slow.holds(terms, [*calls[:snp], g, *calls[snp + 1 :]]) for g in range(3))].append(sample)
    tables_ = (slow.table(terms, codes[:, members], status[members]) for members in groups.values())
    expected = sum(slow.signed_statistic(counts, predicts, "log-likelihood") for counts in tables_)
    assert added_by(study, slow.pack(terms, predicts), snp) == pytest.approx(expected, abs=1e-3)


@numba.njit
def _rank(scores, last_wins_ties, leaders):
    grammar._rank(scores, last_wins_ties, leaders)


@given(st.lists(st.sampled_from([-np.inf, 0.1, 0.2, 0.3]), min_size=1, max_size=12), st.integers(1, 12), st.booleans())
def test_the_best_individuals_are_ranked(scores, count, last_wins_ties):
    leaders = np.zeros(min(count, len(scores)), np.int64)
    _rank(np.array(scores), last_wins_ties, leaders)
    expected = sorted(range(len(scores)), key=lambda row: (-scores[row], -row if last_wins_ties else row))
    assert leaders.tolist() == expected[:count]


def test_the_first_generation_holds_the_founders():
    search, study = Gearm(generations=1, population=3), packed_study(1, 500, 40)[2]
    founders = list(scored_sets(study, np.array([[7, 123, 400]]))[0])
    rules, _ = search.evolve(study, Objective(RULE_SET), search.breeding(), 1, founders).last_generation
    assert [7, 123, 400] in [slow.snps(slow.unpack(rule)) for rule in rules]


def test_as_published_the_best_rules_survive():
    study, search = packed_study(1, 500, 100)[2], Gearm(as_published=True, population=20, keep_rules=12)
    before, after = (
        replace(search, generations=count).evolve(study, Objective(PRODUCT), search.breeding(), 1).last_generation[1]
        for count in (3, 4)
    )
    assert len(after) == 12 and (after >= before).all() and (after > before).any()


@pytest.mark.parametrize("n_snps", [1, 30])
def test_no_model_is_preserved_twice(n_snps):
    search = Gaba(as_published=True, patience=30, max_tests=2)
    models = search.evolve(packed_study(1, n_snps, 100)[2], Objective(SUM_AND_PRODUCT), 1, distinct=True)[0]
    assert len({tuple(model[: 2 + model[0]]) for model in models}) == len(models) > 7
    assert (models[:, 0] > 0).all()


@numba.njit
def _map(codons, wraps, n_snps, rule):
    return grammar.map_codons(codons, len(codons), wraps, n_snps, False, rule)


def mapped(codons, n_snps, wraps):
    rule = np.zeros(100, np.int64)
    if not _map(np.array(codons, np.uint32), wraps, n_snps, rule):
        return None
    (term,) = slow.unpack(rule)
    return [(snp, *passing) for snp, passing in term], rule[1]


def test_the_papers_mapping_example():
    # SNP1 = 2 AND SNP4 = 0 THEN case
    assert mapped([25, 12, 17, 32, 75, 3, 7], 4, 0) == ([(0, 2), (3, 0)], 1)
    assert mapped([25, 12, 17, 32, 75, 3], 4, 0) is None
    assert mapped([25, 12, 17, 32, 75, 3], 4, 1) == ([(0, 2), (3, 0)], 1)


@given(st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=12), st.sampled_from([1, 4, 1001]), st.integers(0, 2))
def test_mapping_follows_the_grammar(codons, n_snps, wraps):
    assert mapped(codons, n_snps, wraps) == slow.derive(codons, n_snps, wraps)


@pytest.mark.parametrize(
    ("variant", "chaos"),
    [(swarm.DOUBLE_BOTTOM, lambda r: (np.sin(4 * np.pi * r) + 1) / 2), (swarm.LOGISTIC, lambda r: 4 * r * (1 - r))],
)
def test_the_swarm_moves_as_the_paper_says(variant, chaos):
    codes, status, study = packed_study(3, 6, 150, 0.1)
    rng, spans = np.random.default_rng(4), np.repeat([6, 3], 3)
    positions, velocities = rng.random((8, 6)) * spans, rng.normal(size=(8, 6))
    ours = swarm.Swarm(
        positions, velocities, rng.random((8, 2)), positions.copy(), np.zeros((8, 5), np.int64), np.full(8, -np.inf)
    )

    def fitness(terms):
        return max(slow.signed_statistic(slow.table(terms, codes, status), 1, "pearson"), 0)

    expected_positions, expected_scores = slow.move_swarm(ours, fitness, chaos, 6, 6)
    swarm.move_swarm(
        study,
        swarm.SwarmSettings(variant, 6, 0.9, 0.4, 2.0, 2.0),
        ours,
        0,
        6,
        np.array([0, 1, 0, 0, 0]),
        random_words(1, 1),
    )
    assert ours.positions == pytest.approx(expected_positions, abs=1e-6)
    assert ours.best_scores == pytest.approx(expected_scores)


def test_a_chaotic_map_leaves_its_fixed_point():
    factors = np.array([[0.25, 0.5], [0.0, 0.75]])
    positions, (_, _, study) = np.ones((2, 2)), packed_study(1, 3, 20)
    for variant in (swarm.DOUBLE_BOTTOM, swarm.LOGISTIC):
        ours = swarm.Swarm(
            positions, positions * 0, factors.copy(), positions.copy(), np.zeros((2, 3), np.int64), np.zeros(2)
        )
        swarm.move_swarm(
            study,
            swarm.SwarmSettings(variant, 5, 0.9, 0.4, 2.0, 2.0),
            ours,
            0,
            5,
            np.array([0, 1, 0]),
            random_words(1, 1),
        )
        assert (ours.factors * 4 % 1 != 0).all()


@numba.njit
def _offspring(first, second, crosses, state, out):
    for child in out:
        if crosses:
            boolean.cross(first, second, state, child)
        else:
            boolean.mutate(first, 0.2, 1000, state, child)


def offspring(first, second, crosses, count):
    out = np.zeros((count, 8), np.int64)
    _offspring(first, second, crosses, random_words(1, 1), out)
    return [(child[1], child[2 : 2 + child[0]].tolist()) for child in out]


def test_the_five_mutations_come_at_their_rates():
    parent = slow.pack([[(0, {0}), (1, {0, 1})], [(2, {2})]], 1)
    children, watched = offspring(parent, parent, False, 20_000), parent[3]
    changes = Counter(next((test ^ watched for test in tests if test >> 4 == 1), "deleted") for _, tests in children)
    substituted = sum(count for change, count in changes.items() if change != "deleted" and 0 < change < 8)
    assert changes["deleted"] / 20_000 == pytest.approx(0.05, abs=0.005)
    assert substituted / 20_000 == pytest.approx(0.05, abs=0.005)
    # A swap, or a quarter of the insertions: one that comes before the test and leaves it another operator.
    assert changes[8] / 20_000 == pytest.approx(0.0625, abs=0.005)
    assert np.mean([sum(test >> 4 > 2 for test in tests) for _, tests in children]) == pytest.approx(0.15, abs=0.01)
    assert np.mean([predicts for predicts, _ in children]) == pytest.approx(0.5, abs=0.015)
    assert all(tests and {test & 7 for test in tests} <= {1, 3, 4, 6} for _, tests in children)


def test_crossover_joins_a_start_to_an_end():
    first, second = (slow.pack([[(snp, {0}) for snp in snps]], 1) for snps in (range(4), range(4, 8)))
    expected = {(*range(head), *range(tail, 8))[:6] for head in range(1, 5) for tail in range(4, 8)}
    assert {tuple(test >> 4 for test in tests) for _, tests in offspring(first, second, True, 500)} == expected
