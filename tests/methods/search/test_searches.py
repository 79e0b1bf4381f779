import numpy as np
import pytest
from statsmodels.stats.contingency_tables import Table2x2

import episcan
from benchmarks.papers.dbmpso import misprints
from episcan import DataError, Runner, Shard, StudyDesign, UsageError, dbmpso, gaba, gearm, permute, simulate_study
from episcan.io.output import tsv_chunks
from episcan.methods.gearm import Gearm
from episcan.methods.search import study as study_module
from episcan.methods.search.base import Found
from episcan.methods.search.significance import sequential_p
from episcan.methods.search.statistics import association
from episcan.methods.search.study import split, study_of
from tests.reference import searches as slow

QUICK = {gearm: {"generations": 8, "folds": 3}, dbmpso: {"iterations": 8, "order": (2, 3)}, gaba: {"patience": 8}}
every_search = pytest.mark.parametrize("search", QUICK)
both_modes = pytest.mark.parametrize("as_published", [False, True])


def noise(seed=1, n_snps=8, n_samples=150, missing=0.1):
    return slow.dataset(*slow.random_study(seed, n_snps, n_samples, missing))


def as_bytes(result):
    return b"".join([*tsv_chunks(result.table), *(tsv_chunks(result.signals) if result.signals else ())])


def terms_of(rule):
    return [[(int(condition.locus.id[1:]), condition.copies) for condition in term] for term in rule.terms]


@every_search
@both_modes
def test_each_row_describes_its_rule(search, as_published):
    codes, status = slow.random_study(2, 8, 300, 0.15)
    result = search(slow.dataset(codes, status), as_published=as_published, permutations=0, **QUICK[search])
    assert result.rules and (np.diff(result.table["score"]) <= 0).all()
    for row, rule, snps in zip(result.table.rows(), result.rules, result.sets, strict=True):
        counts = slow.table(terms_of(rule), codes, status)
        sensitivity, specificity = slow.accuracies(counts, row["predicts"] == "case")
        chi2 = abs(slow.signed_statistic(counts, 1, "pearson"))
        fitness = {gearm: sensitivity * specificity, dbmpso: chi2, gaba: (1 + sensitivity) * (1 + specificity) - 1}
        assert [row["controls"], row["cases"], row["n"]] == [*counts[:2], sum(counts[2:])]
        assert [row["sensitivity"], row["specificity"]] == pytest.approx([sensitivity, specificity])
        assert row["fitness"] == pytest.approx(fitness[search])
        assert list(snps) == slow.snps(terms_of(rule)) and row["order"] == len(snps)
        assert terms_of(episcan.parse_rule(row["rule"])) == terms_of(rule)
        assert np.isnan(row["p_search"])


@every_search
@both_modes
def test_threads_and_call_length_change_nothing_and_the_seed_does(search, as_published, monkeypatch):
    def run(threads, seed):
        options = {"as_published": as_published, "permutations": 19, "seed": seed, "runner": Runner(threads)}
        return as_bytes(search(noise(), **options, **QUICK[search]))

    alone = run(1, 5)
    assert run(1, 6) != alone
    monkeypatch.setattr(study_module, "_CALL_NANOSECONDS", 1e5)
    assert run(3, 5) == alone


@every_search
@both_modes
def test_a_null_holds_the_searchs_own_permutations(search, as_published):
    data, options = noise(), {"as_published": as_published, **QUICK[search]}
    null = permute(data, 19, method=search.__name__, **options)
    own, given = search(data, permutations=19, **options), search(data, null=null, **options)
    assert own.table["p_search"].tolist() == sequential_p(null.maxima, own.table["score"]).tolist()
    assert given.table["p_search"][0] == (1 + (null.maxima >= own.table["score"][0]).sum()) / 20
    parts = [permute(data, 5, first=3, method=search.__name__, shard=Shard(k, 2), **options).maxima for k in (1, 2)]
    assert np.maximum(*parts).tolist() == null.maxima[2:7].tolist() and np.isinf(parts).sum() == 5
    with pytest.raises(DataError, match="other search options"):
        search(data, null=null, **options | {"as_published": not as_published})
    with pytest.raises(DataError, match="other genotypes"):
        search(noise(2), null=null, **options)


def test_besag_clifford():
    maxima = np.tile([1.0, 2.0, 3.0], 11)
    maxima[0] = 4
    assert sequential_p(maxima, np.array([5, 4, 3, 2, 0.0])).tolist() == [1 / 34, 2 / 34, 10 / 27, 10 / 14, 1]


def test_noise_stops_early_and_is_not_significant():
    result = dbmpso(noise(), **QUICK[dbmpso])
    assert result.record.permutations < 99 and result.table["p_search"][0] == 10 / result.record.permutations
    assert "No rule is significant" in result.summary()[0]


def test_strata_explain_a_confounded_rule():
    rng, strata = np.random.default_rng(1), np.arange(600) % 2
    data = slow.dataset(rng.binomial(2, 0.15 + 0.7 * strata, (4, 600)), rng.random(600) < 0.2 + 0.6 * strata)
    assert dbmpso(data, **QUICK[dbmpso]).table["p_search"][0] == 0.01
    assert dbmpso(data, within=strata, **QUICK[dbmpso]).table["p_search"][0] > 0.05


def test_folds_part_each_class_evenly():
    study = study_of(noise(n_samples=103))
    folds = split(study, 10, 1)
    assert (np.bitwise_xor.reduce([fold.test.labels for fold in folds]) == study.labels).all()
    assert all((fold.train.labels ^ fold.test.labels == study.labels).all() for fold in folds)
    assert np.ptp([[fold.test.n_controls, fold.test.n_cases] for fold in folds], axis=0).max() == 1


@pytest.mark.parametrize("search", [gearm, gaba])
def test_held_out_accuracy_is_chance_on_noise_that_is_fitted_well(search):
    results = [search(noise(seed, 40, 60), as_published=True, permutations=0, **QUICK[search]) for seed in range(20)]
    assert np.mean([(r.table["sensitivity"][0] + r.table["specificity"][0]) / 2 for r in results]) > 0.65
    assert np.mean([r.cv_accuracy for r in results]) == pytest.approx(0.5, abs=0.06)


@both_modes
@every_search
def test_a_snp_with_few_calls_does_not_win(search, as_published):
    rng, status = np.random.default_rng(1), np.arange(400) % 2
    codes = rng.binomial(2, 0.3 + 0.25 * status, (3, 400))
    codes[2] = np.where(np.arange(400) < 8, 2 * status, 3)
    assert (
        2 not in search(slow.dataset(codes, status), as_published=as_published, permutations=0, **QUICK[search]).sets[0]
    )


def test_statistics_agree_with_statsmodels():
    ours = association(np.array([[12, 30, 100, 80], [0, 9, 50, 60], [0, 0, 50, 60]]))
    for row, cells in enumerate([[[30, 12], [50, 88]], [[10, 1], [52, 51]]]):
        theirs = Table2x2(cells)
        expected = [theirs.oddsratio, *theirs.oddsratio_confint(), theirs.oddsratio_pvalue()]
        assert [ours[name][row] for name in ("odds_ratio", "ci_low", "ci_high", "p_nominal")] == pytest.approx(expected)
    assert ours["chi2"][1] == pytest.approx(slow.signed_statistic([0, 9, 50, 60], 1, "pearson"))
    assert all(np.isnan(values[2]) for values in ours.values())


def test_every_statistic_that_the_swarm_paper_prints(shared_data):
    assert misprints() == (180, [("risk", "6", "DBMPSO", "chi2", 6.417, 5.792)])


def test_dbmpso_reports_each_order_and_direction_with_its_best_sub_rule():
    codes, status = slow.random_study(3, 9, 500)
    result = dbmpso(slow.dataset(codes, status), order=range(2, 8), permutations=0, iterations=5)
    rows = {
        (row["order"], row["predicts"]): (row, rule)
        for row, rule in zip(result.table.rows(), result.rules, strict=True)
    }
    assert len(rows) == 12
    for predicts, name in enumerate(("control", "case")):
        row, rule = rows[2, name]
        singles = [slow.table([[test]], codes, status) for test in terms_of(rule)[0]]
        assert row["sub_rule_chi2"] == pytest.approx(
            max(slow.signed_statistic(c, predicts, "pearson") for c in singles)
        )
        assert (row["odds_ratio"] > 1) == predicts


def test_gearm_finds_xor_as_one_rule():
    codes = np.random.default_rng(1).binomial(2, 0.5, (30, 250))
    result = gearm(slow.dataset(codes, (codes[4] == 1) ^ (codes[20] == 1)), permutations=0, **QUICK[gearm])
    assert str(result.rules[0]) == "IF (s4 = 1 AND s20 in {0, 2}) OR (s4 in {0, 2} AND s20 = 1) THEN case"
    assert not any({4, 20} < set(snps) for snps in result.sets)
    assert result.cv_accuracy == 1 and set(result.ranking[:2]) == {4, 20}
    assert result.signals["equal_weight"][:3].tolist() == [3, 3, 0]


def test_the_papers_two_rankings():
    def found(*sets):
        return Found([], np.zeros(0), [slow.pack([[(snp, {0}) for snp in snps]], 1) for snps in sets])

    folds, shares = Gearm(as_published=True).signals([found([0, 1], [0, 1], [0, 2], [0, 1]), found([0])], 4)
    assert folds.tolist() == [2, 1, 1, 0] and shares.tolist() == [1.5, 0.375, 0.125, 0]


def test_published_gearm_evolves_a_rule_that_no_random_start_holds():
    codes = np.random.default_rng(1).binomial(1, 0.5, (500, 400))
    data, options = slow.dataset(codes, codes[7]), {"as_published": True, "permutations": 0, "population": 20}
    assert gearm(data, generations=1, **options).table["fitness"][0] < 1
    assert gearm(data, generations=20_000, **options).table["fitness"][0] == 1


@both_modes
def test_gaba_recovers_a_noiseless_model(as_published):
    codes = np.random.default_rng(1).binomial(2, 0.5, (50, 400))
    data = slow.dataset(codes, (codes[3] > 0) & (codes[9] > 0) | (codes[30] == 2))
    row = next(gaba(data, as_published=as_published, permutations=0, folds=2).table.rows())
    assert row["fitness"] == 3 and row["ppv"] == row["npv"] == 1
    if not as_published:
        assert row["rule"] == "IF (s3 in {1, 2} AND s9 in {1, 2}) OR s30 = 2 THEN case"
        assert row["complement"] == "IF (s3 = 0 OR s9 = 0) AND s30 in {0, 1} THEN control"


def test_gaba_adds_a_term_that_covers_few_cases():
    codes = np.random.default_rng(2).binomial(2, 0.5, (50, 400))
    result = gaba(slow.dataset(codes, (codes[0] == 2) | (codes[1:4] == 0).all(axis=0)), permutations=0, folds=0)
    assert result.table["fitness"][0] == 3 and result.rules[0].n_tests <= 4


def test_gaba_does_not_fit_label_noise():
    design = StudyDesign("boolean", rule="(A dominant AND B dominant) OR C recessive", label_noise=0.1, snps=50)
    study = simulate_study(design, seed=1)
    assert set(gaba(study.dataset(), permutations=0, folds=0).sets[0]) == set(study.planted[0].snps)


@every_search
@pytest.mark.parametrize(("name", "pair"), [("2way_20atts_0.1H", "P1,P2"), ("2way_missing_0.1", "M0P0,M0P1")])
def test_gametes(search, name, pair, shared_data):
    data = episcan.read_dataset(shared_data / "gametes" / f"{name}.tsv.gz")
    assert search(data, permutations=0, **QUICK[search]).table["snps"][0] == pair


@every_search
def test_mice(search, shared_data):
    data = episcan.read_dataset(shared_data / "mice" / "mice")
    result = search(
        data, permutations=0, **{gearm: {"generations": 8, "folds": 2}, dbmpso: {}, gaba: {"folds": 0}}[search]
    )
    assert {"2", "4"} <= set(data.snps.chromosomes[list(result.sets[0])])
    assert "interaction" not in result.table["verdict"]


@every_search
@both_modes
@pytest.mark.parametrize("codes", [[[0, 1, 2, 1]] * 2, [[0, 3, 1, 3], [3, 1, 3, 0]], [[0, 0, 1, 1], [1, 1, 1, 1]]])
def test_tiny_and_degenerate_studies(search, as_published, codes):
    result = search(slow.dataset(codes, [0, 1, 0, 1]), as_published=as_published, permutations=19, **QUICK[search])
    assert not result.significant.any() and result.summary() and b"nan" not in as_bytes(result)


@pytest.mark.parametrize(
    ("search", "options", "message"),
    [
        (gearm, {"permutations": 10}, "at least 19"),
        (gearm, {"min_codons": 200}, "`min_codons` must be a whole number from 1 to 100"),
        (gearm, {"mutation_rate": float("nan")}, "`mutation_rate`"),
        (dbmpso, {"order": 13}, "`order`"),
        (dbmpso, {"variant": "x"}, "dbm, cpso, pso"),
        (dbmpso, {"as_published": True, "beam": 5}, "no `beam`"),
        (gearm, {"as_published": True, "exhaustive": True}, "no `exhaustive`"),
        (gaba, {"keep_models": 300}, "`keep_models`"),
        (gaba, {"folds": 1}, "at least 2"),
        (gaba, {"within": np.zeros(150), "permutations": 0}, "`within` needs"),
    ],
)
def test_bad_options(search, options, message):
    with pytest.raises(UsageError, match=message):
        search(noise(), **options)


def test_too_little_data():
    with pytest.raises(DataError, match="at least 2 of each"):
        gaba(slow.dataset([[0, 1, 2]], [0, 0, 1]))
    with pytest.raises(DataError, match="Lower `order`"):
        dbmpso(noise(n_snps=2), order=3)
