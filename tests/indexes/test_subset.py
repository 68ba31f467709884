import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearspan import Index
from nearspan.indexes import subset

rng = np.random.default_rng(5)
POINTS, VECTORS = rng.random((120, 12)), rng.random((6, 12))
VECTORS[0, 3] = np.nan
INDEX = Index(POINTS, groups=np.arange(120) % 11)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "subspace", "include": [63], "intercept": True, "criterion": "ebic", "uncertainty": True},
        {"family": "simplex", "origin": True, "max_origin": 0.1, "max_weight": np.linspace(0.3, 0.5, 120)},
        {"family": "flat", "one_per_group": True, "vectors": None, "members": [1, 7, 119], "min_gain": 0.1},
        {"family": "cone", "loss": "counts", "exclude": [14]},
    ],
    ids=lambda options: options["family"],
)
def test_few_allowed_points_are_searched_alone_and_give_the_same_fits(options, monkeypatch):
    options = {"vectors": VECTORS, "k": 3, "only": range(0, 120, 7), "top": 3, "by_size": True} | options
    made, kind = [], subset.Subset
    monkeypatch.setattr(subset, "Subset", lambda *given: made.append(given) or kind(*given))
    whole = INDEX.query(**options, time_limit=None)
    assert not made
    monkeypatch.setattr(subset, "_A_VALUE", 1e9)
    few = INDEX.query(**options, time_limit=None)
    assert len(made) == 1
    for ours, theirs in zip(few.with_nested(), whole.with_nested(), strict=True):
        assert (ours.indices == theirs.indices).all()
        assert (ours.status == theirs.status).all()
        for (_, values), (measure, expected) in zip(ours.measures(), theirs.measures(), strict=True):
            if measure.holds is float:
                assert_allclose(values, expected, atol=1e-7, err_msg=measure.name)
