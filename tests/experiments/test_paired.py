import itertools
import random
from math import comb

import pytest

from evalbot.records.analysis.paired import LEVEL, shift


def test_one_sample_a_side_gives_mcnemars_exact_test():
    cases = [([0], [1])] * 8 + [([1], [0])] + [([1], [1])] * 50
    assert shift(cases) == pytest.approx((3.5, 20 / 512))


def test_one_case_gives_fishers_exact_test():
    assert shift([([1, 1, 1, 0], [1, 0, 0, 0])]) == pytest.approx((-1, 34 / 70))


def test_it_equals_trying_every_way_to_deal_each_cases_samples():
    cases = [([1, 0, 0], [1, 1]), ([0], [1, 1, 0]), ([1, 0], [1, 1])]
    deals = [map(sum, itertools.combinations(a + b, len(b))) for a, b in cases]
    totals = [sum(deal) for deal in itertools.product(*deals)]
    mean = sum(totals) / len(totals)
    as_far = sum(abs(total - mean) >= abs(6 - mean) - 1e-9 for total in totals)
    assert shift(cases).p_value == pytest.approx(as_far / len(totals))


def test_the_shortcut_for_many_cases_is_close_to_the_exact_value():
    exact = 2 * sum(comb(1000, k) for k in range(470)) / 2**1000
    cases = [([0], [1])] * 531 + [([1], [0])] * 469
    assert shift(cases).p_value == pytest.approx(exact, rel=0.01)


def test_runs_that_are_alike_are_seldom_told_apart():
    chance = random.Random(1)

    def case():
        rate = chance.random()
        return [[chance.random() < rate for _ in range(3)] for _ in range(2)]

    alarms = sum(shift([case() for _ in range(20)]).p_value <= LEVEL for _ in range(500))
    assert 0 < alarms <= 25


def test_a_small_steady_rise_shows_among_cases_of_very_different_size():
    assert shift([([10**n], [10**n + 1]) for n in range(8)]).p_value == pytest.approx(2 / 256)
