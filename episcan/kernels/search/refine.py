"""Local search on the best rules of each size: add the best test, or exchange one."""

from episcan.kernels.jit import bare_helper, bare_kernel, inlined
from episcan.kernels.packing import Integers
from episcan.kernels.search.best_rules import BestRules, floor, insert_rule
from episcan.kernels.search.blocks import BLOCK_WORDS, filled, load, store
from episcan.kernels.search.evaluate import (
    OPENS_TERM,
    PREDICTS,
    SIZE,
    SNP_SHIFT,
    TESTS,
    PackedStudy,
    copy_rule,
    count_gaps,
    count_genotypes,
    count_groups,
    evaluate,
    names_snp,
)
from episcan.kernels.search.scores import (
    CHI_SQUARE,
    RULE_SET,
    Groups,
    Objective,
    rule_set_evidence,
    split_into_cells,
    table_score,
)

GROW, EXCHANGE = 1, 2

# Rows of the groups, each a pair: those whom a new test decides, those who match without it, and all the called.
_OPEN, _SURE, _CALLED, N_GROUPS = 0, 2, 4, 6


@inlined
def _insert(rule: Integers, place: int, test: int, child: Integers) -> None:
    for at in range(TESTS + rule[SIZE]):
        child[at + (at >= place)] = rule[at]
    child[SIZE], child[place] = rule[SIZE] + 1, test


@inlined
def _remove(rule: Integers, place: int) -> None:
    rule[SIZE] -= 1
    opens = rule[place] & OPENS_TERM
    for at in range(place, TESTS + rule[SIZE]):
        rule[at] = rule[at + 1]
    rule[place] |= opens


@inlined
def _group_around(study: PackedStudy, rule: Integers, start: int, stop: int, groups: Groups) -> None:
    for word in range(0, study.labels.shape[1], BLOCK_WORDS):
        before, missing_before = evaluate(study.planes, rule, TESTS, start, word)
        term, missing_within = evaluate(study.planes, rule, start, stop, word)
        after, missing_after = evaluate(study.planes, rule, stop, TESTS + rule[SIZE], word)
        term |= filled(-(start == stop))
        for label in range(2):
            called = load(study.labels, (label, word)) & ~(missing_before | missing_within | missing_after)
            store(groups.members, (_OPEN + label, word), called & term & ~(before | after))
            store(groups.members, (_SURE + label, word), called & (before | after))
            store(groups.members, (_CALLED + label, word), called)
    count_groups(groups.members, N_GROUPS, groups.sizes)


@inlined
def _passing(counts: tuple[int, int, int], genotypes: int) -> int:
    return counts[0] * (genotypes & 1) + counts[1] * (genotypes >> 1 & 1) + counts[2] * (genotypes >> 2)


@bare_helper
def _extend_term(
    study: PackedStudy,
    objective: Objective,
    best_rules: BestRules,
    rule: Integers,
    start: int,
    stop: int,
    groups: Groups,
    child: Integers,
) -> None:
    """Try every test in the term rule[start:stop], which may be a new one."""
    _group_around(study, rule, start, stop, groups)
    members, sizes, size = groups.members, groups.sizes, rule[SIZE] + 1
    # The swarm's tests name one genotype; Boolean models are made of recessive and dominant tests.
    single = objective.kind == CHI_SQUARE
    choices = (1, 2, 4, 0) if single else (1, 3, 4, 6)
    for snp in range(len(study.planes)):
        open_gaps = sure_gaps = gaps = (0, 0)
        if study.has_gaps[snp]:
            open_gaps, gaps = count_gaps(study, snp, members, _OPEN), count_gaps(study, snp, members, _CALLED)
            if stop - start < rule[SIZE]:
                sure_gaps = count_gaps(study, snp, members, _SURE)
        controls = count_genotypes(study, snp, members, _OPEN, sizes[_OPEN], open_gaps[0])
        cases = count_genotypes(study, snp, members, _OPEN + 1, sizes[_OPEN + 1], open_gaps[1])
        for genotypes in choices:
            table = (
                sizes[_SURE] - sure_gaps[0] + _passing(controls, genotypes),
                sizes[_SURE + 1] - sure_gaps[1] + _passing(cases, genotypes),
                sizes[_CALLED] - gaps[0],
                sizes[_CALLED + 1] - gaps[1],
            )
            score = table_score(study, objective.kind, table, rule[PREDICTS]) - objective.penalty * size
            if score > floor(best_rules, size) and genotypes and not (single and names_snp(rule, snp)):
                _insert(rule, stop, snp << SNP_SHIFT | OPENS_TERM * (start == stop) | genotypes, child)
                insert_rule(best_rules, size, child, score, True)


@bare_helper
def _extend_set(
    study: PackedStudy, objective: Objective, best_rules: BestRules, rule: Integers, groups: Groups, child: Integers
) -> None:
    n_rows, size = split_into_cells(study, rule, rule[SIZE], groups), rule[SIZE] + 1
    for snp in range(len(study.planes)):
        score = rule_set_evidence(study, snp, groups, n_rows) - objective.penalty * size
        if score > floor(best_rules, size) and not names_snp(rule, snp):
            _insert(rule, TESTS + rule[SIZE], snp << SNP_SHIFT | OPENS_TERM * (size == 1), child)
            insert_rule(best_rules, size, child, score, True)


@bare_helper
def _extend(
    study: PackedStudy, objective: Objective, best_rules: BestRules, rule: Integers, groups: Groups, child: Integers
) -> None:
    if objective.kind == RULE_SET:
        _extend_set(study, objective, best_rules, rule, groups, child)
        return
    start, end = TESTS, TESTS + rule[SIZE]
    while True:
        stop = min(start + 1, end)
        while stop < end and not rule[stop] & OPENS_TERM:
            stop += 1
        _extend_term(study, objective, best_rules, rule, start, stop, groups, child)
        if start == end or not objective.allows_or:
            return
        start = stop


@bare_kernel
def refine(
    study: PackedStudy,
    objective: Objective,
    best_rules: BestRules,
    size: int,
    move: int,
    beam: int,
    most: int,
    groups: Groups,
    spare: Integers,
) -> int:
    """Apply `move` to the best `beam` rules of a size, but to no more than `most`, and return how many were moved."""
    chosen, rule, child = spare[0], spare[1], spare[2]
    rank = done = 0
    while rank < beam and done < most and best_rules.scores[size, rank] > -1e300:
        slot = best_rules.slots[size, rank]
        rank += 1
        if best_rules.marks[size, slot] & move:
            continue
        best_rules.marks[size, slot] |= move
        copy_rule(best_rules.rules[size, slot], chosen)
        for place in range(size if move == EXCHANGE else 1):
            copy_rule(chosen, rule)
            if move == EXCHANGE:
                _remove(rule, TESTS + place)
                rank = 0
            _extend(study, objective, best_rules, rule, groups, child)
        done += 1
    return done
