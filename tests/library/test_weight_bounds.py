"""Bounds on weights and the ridge, as a caller gives them. tests/search holds the proofs' own tests."""

import numpy as np
import pandas as pd
import pytest

from nearspan import Index
from nearspan.errors import InvalidOption
from nearspan.offline import nearest_segments

rng = np.random.default_rng(13)
POINTS, VECTORS = rng.random((6, 9)), rng.random((4, 9))
LABELS = list("abcdef")
INDEX = Index(POINTS, LABELS)
EACH = {"min_weight": 0.1, "max_weight": 0.5, "min_origin": 0.1, "max_origin": 0.5, "ridge": 0.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_weight": 0.6, "max_weight": 0.5}, "min_weight is above max_weight: 0.6 against 0.5"),
        ({"min_weight": 0.2, "max_weight": [1, 1, 0.1, 1, None, 1]}, "min_weight is above max_weight for point 'c'"),
        ({"min_origin": 0.6, "max_origin": 0.5, "origin": True}, "min_origin is above max_origin"),
        ({"max_weight": [0.5] * 5}, "max_weight has 5 values for 6 points"),
        ({"min_weight": [0.1]}, "min_weight has 1 values for 6 points"),
        ({"min_weight": []}, "min_weight has 0 values"),
        ({"min_origin": 0}, "min_origin .* needs origin"),
        ({"max_origin": 0.8}, "max_origin .* needs origin"),
        ({"max_weight": -0.1}, "max_weight is below 0.* 'flat'"),
        ({"max_weight": [1, -0.1, 1, 1, 1, 1], "family": "cone"}, "max_weight is below 0 for point 'b'.* 'subspace'"),
        ({"max_origin": -0.1, "origin": True}, "max_origin is below 0"),
        ({"max_weight": np.nan}, r"^max_weight: [^.]*\.$"),
        ({"min_weight": np.inf}, r"^min_weight: [^.]*\.$"),
        ({"max_weight": np.array([1, 1, np.nan, 1, 1, 1])}, r"^max_weight\[2\]: [^.]*\.$"),
        ({"max_weight": "half"}, r"^max_weight: Input should be a valid number[^.]*\.$"),
        ({"max_weight": pd.Series(0.5, list("abcde"))}, "max_weight.* does not name each point"),
        ({"max_weight": pd.Series(0.5, list("uvwxyz"))}, "max_weight.* does not name each point"),
        ({"min_weight": {"a": 0.1}}, "min_weight.* does not name each point"),
        ({"ridge": -1}, "ridge"),
        ({"ridge": 1, "loss": "counts", "family": "cone"}, "loss=counts cannot honour ridge"),
        ({"min_weight": 0, "loss": "counts", "family": "cone"}, "loss=counts cannot honour min_weight"),
    ],
)
def test_bounds_that_make_no_sense_are_refused_by_name(options, message):
    with pytest.raises(InvalidOption, match=message) as refusal:
        INDEX.query(VECTORS, 3, **{"family": "simplex"} | options)
    assert refusal.value.options[0] in options


@pytest.mark.parametrize("name", EACH)
def test_what_cannot_honour_them_says_so(name):
    options = {name: EACH[name]} | ({"origin": True} if name.endswith("origin") else {})
    with pytest.raises(InvalidOption, match=f"select cannot honour {name}"):
        INDEX.select(VECTORS, 2, **{name: EACH[name]})
    with pytest.raises(InvalidOption, match=f"cannot honour {list(options)[-1]}"):
        nearest_segments(POINTS, VECTORS, **options)
    with pytest.raises(InvalidOption, match=f"cannot honour {list(options)[-1]}"):
        Index(POINTS, kind="induced", family="simplex", k=2).query(VECTORS, **options)


def test_an_induced_index_keeps_a_smaller_limit_on_k():
    with pytest.raises(InvalidOption, match=r"k: .*32"):
        Index(POINTS, kind="induced", family="flat", k=33)
