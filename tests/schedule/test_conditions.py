"""Conditions that exclude each other, by which the RTL simplifies a switch."""

import itertools

import numpy as np

from cosmotron.poly.affine import Affine, Condition, Constraint

X, Y = Affine.of("x"), Affine.of("y")


def test_two_conditions_that_are_said_to_exclude_each_other_share_no_point():
    sides = [each * sign + n for each in (X, X - Y, X // 2) for sign in (1, -1) for n in (-1, 0, 1)]
    constraints = [Constraint(side, equality) for side in sides for equality in (False, True)]
    rng, conditions = np.random.default_rng(0), [Condition.any_of([[c]]) for c in constraints]
    conditions += [Condition.any_of(rng.choice(constraints, (2, 2))) for _ in range(40)]
    grid = dict(zip("xy", np.mgrid[-6:7, -6:7], strict=True))
    apart = [pair for pair in itertools.combinations(conditions, 2) if pair[0].excludes(pair[1])]
    assert len(apart) > 100
    assert not any(np.any(one.evaluate(grid) & other.evaluate(grid)) for one, other in apart)


def test_the_last_step_excludes_the_earlier_ones():
    assert Condition.equal(X, Y).excludes(Condition.at_least(Y, X + 1))
    assert not Condition.equal(X, Y).excludes(Condition.at_least(Y, X))
