import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from nearspan import Index
from nearspan.errors import InvalidOption
from nearspan.library.memory import limit_for_one_vector
from nearspan.sklearn import BestSubset

rng = np.random.default_rng(16)
X = rng.standard_normal((80, 8)) + rng.standard_normal((80, 1)) + 2
Y = X[:, [1, 4, 6]] @ rng.uniform(1, 2, (3, 3)) + 5 + rng.standard_normal((80, 3))
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))


@pytest.mark.parametrize(
    "estimator",
    [BestSubset(2), BestSubset(3, fit_intercept=False), BestSubset(2, "cone", ridge=0.1)],
    ids=repr,
)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y], ids=["one", "column", "several"])
@pytest.mark.parametrize("sample_weight", [None, rng.random(80)], ids=["plain", "weighted"])
def test_it_is_the_best_of_all_linear_regressions_on_k_features(y, sample_weight):
    def fit(features):
        model = LinearRegression().fit(X[:, features], y, sample_weight)
        squares = ((model.predict(X[:, features]) - y) ** 2).T * (1 if sample_weight is None else sample_weight)
        return np.sqrt(squares.sum()), features, model

    distance, features, model = min(map(fit, map(list, combinations(range(8), 2))))
    best = BestSubset(2).fit(X, y, sample_weight)
    assert (best.status_, best.get_support(indices=True).tolist()) == ("optimal", features)
    assert_allclose([best.objective_, best.lower_bound_], distance)
    assert_allclose(best.coef_[..., features], model.coef_, strict=True)
    assert_allclose(best.intercept_, model.intercept_, strict=True)
    assert_allclose(best.predict(X), model.predict(X[:, features]), strict=True)
    assert (best.transform(X) == X[:, features]).all()


def test_a_ridge_is_scikit_learns_alpha():
    best = BestSubset(3, ridge=20).fit(X, Y[:, 0])
    assert_allclose(best.coef_[best.support_], Ridge(20).fit(X[:, best.support_], Y[:, 0]).coef_)


@pytest.mark.parametrize("y", [Y[:, 0], Y], ids=["one", "several"])
def test_features_go_by_name_and_a_criterion_chooses_how_many(y):
    def names(**options):
        return set(BestSubset(6, criterion="ebic", **options).fit(FRAME, y).get_feature_names_out())

    assert names() == set("beg")
    assert names(include=["a"]) == set("abeg")
    assert "e" not in names(exclude=["e"])
    assert len(names(feature_groups=list("xxxxyyyy"))) == 2


def test_several_responses_that_need_no_feature_get_their_means():
    noise = np.random.default_rng(1).standard_normal((80, 2)) + 3
    best = BestSubset(3, criterion="ebic").fit(X, noise)
    assert not best.support_.any()
    assert_allclose(best.predict(X[:1])[0], noise.mean(axis=0))


def test_a_pipeline_is_tuned_in_two_processes():
    BestSubset(1).fit(X, Y[:, 0])  # so that the processes find the kernels compiled
    search = GridSearchCV(make_pipeline(StandardScaler(), BestSubset()), {"bestsubset__k": [1, 2, 3, 8]}, n_jobs=2)
    best = search.fit(FRAME, Y[:, 0]).best_estimator_[-1]
    assert best.get_support(indices=True).tolist() == [1, 4, 6]


@pytest.mark.parametrize("responses", [1, 2])
def test_a_fit_that_is_not_proven_warns(responses):
    noise = np.random.default_rng(0).standard_normal((60, 300 + responses))
    with pytest.warns(ConvergenceWarning, match="not proven"):
        best = BestSubset(12, time_limit=0).fit(noise[:, :300], noise[:, 300:])
    assert best.status_ == "unproven"
    assert best.lower_bound_ < best.objective_


@pytest.mark.parametrize("options", [{"family": "cone"}, {"ridge": 1}, {"max_weight": [1] * 8}])
def test_several_responses_refuse_what_a_shared_set_cannot_honour(options):
    with pytest.raises(InvalidOption, match=f"cannot honour {next(iter(options))}"):
        BestSubset(2, **options).fit(X, Y)


def test_without_scikit_learn_the_library_works_and_the_estimator_names_its_extra():
    code = "import sys; sys.modules['sklearn'] = None; import nearspan; print('ready'); import nearspan.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "ready\n"
    assert "Install nearspan[sklearn]" in run.stderr


def test_thousands_of_features_need_no_whole_matrix():
    wide = np.random.default_rng(2).standard_normal((200, 3500))
    best = BestSubset(4).fit(wide, wide[:, [5, 700, 2000, 3499]].sum(axis=1))
    assert (best.status_, best.get_support(indices=True).tolist()) == ("optimal", [5, 700, 2000, 3499])
    assert Index(wide.T, kind="gram", memory_limit=limit_for_one_vector(3500, 200, 4)).nbytes < 3 * wide.nbytes


def test_bounds_go_by_column_name_and_impossible_ones_are_an_error():
    caps = pd.Series(9.0, list("hgfedcba"))
    caps["e"] = 0.5
    assert BestSubset(3, include=["e"], max_weight=caps).fit(FRAME, Y[:, 0]).coef_[4] == 0.5
    with pytest.raises(InvalidOption, match="No 3 features have coefficients within min_weight and max_weight"):
        BestSubset(3, "simplex", max_weight=0.3).fit(FRAME, Y[:, 0])
