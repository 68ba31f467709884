import runpy
import sys
from itertools import combinations

import numpy as np
import pytest

from examples import general_position, k_sum


@pytest.mark.parametrize(("d", "n", "size"), [(2, 9, 25), (3, 8, 9)])
def test_general_position_agrees_with_all_determinants(d, n, size):
    random, verdicts = np.random.default_rng(d), set()
    for _ in range(40):
        points = random.integers(size, size=(n, d))
        flat = any(round(np.linalg.det(np.c_[list(rows), np.ones(d + 1)])) == 0 for rows in combinations(points, d + 1))
        found = general_position.degenerate_set(points)
        assert (found is not None) == flat
        assert found is None or np.linalg.matrix_rank(np.c_[points[found], np.ones(len(found))]) < len(found)
        verdicts.add(flat)
    assert verdicts == {False, True}


def test_nearly_collinear_points_are_told_from_collinear_ones():
    others = [[-5_000_000, 70_001], [33, -9_000_000]]
    assert general_position.degenerate_set([[0, 0], [10**7, 1], [2 * 10**7 + 1, 2], *others]) is None
    assert general_position.degenerate_set([[0, 0], [10**7, 1], [2 * 10**7, 2], *others]) == [0, 1, 2]


@pytest.mark.parametrize(("k", "n", "size"), [(2, 12, 60), (3, 12, 200), (4, 11, 300)])
def test_k_sum_agrees_with_all_sums(k, n, size):
    random, verdicts = np.random.default_rng(k), set()
    for seed in range(15):
        integers = random.integers(-size, size, n)
        found = k_sum.k_sum(integers, k, seed=seed)
        assert (found is not None) == any(sum(some) == 0 for some in combinations(integers, k))
        assert found is None or (len(set(found)) == k and integers[found].sum() == 0)
        verdicts.add(found is None)
    assert verdicts == {False, True}


def test_k_sum_tells_0_from_1_up_to_its_limit():
    assert k_sum.k_sum([125_000, -60_000, -64_999, -65_001, -65_000], 3, seed=0) == [0, 1, 4]
    with pytest.raises(ValueError, match="at most 125,000"):
        k_sum.k_sum([125_001, 1, 2], 3)


def run(name, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(general_position.__file__.replace("general_position", name), run_name="__main__")
    return capsys.readouterr().out.splitlines()


def test_the_programs_print_their_answers(monkeypatch, capsys):
    curve, spoilt = run("general_position", monkeypatch, capsys)
    assert curve.endswith("None")
    assert spoilt.endswith("13]")
    assert run("k_sum", monkeypatch, capsys) == ["k = 2: None", "k = 3: [5021, -7919, 2898]"]


def test_the_nearest_simplex_beats_the_nearest_neighbour_on_digits(test_data, monkeypatch, capsys):
    lines = run("digits", monkeypatch, capsys, test_data / "usps.npz")
    neighbour, simplex = (int(line.split(": ")[1].split()[0]) for line in lines)
    assert simplex < 0.85 * neighbour < 100
