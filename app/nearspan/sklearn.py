"""Best-subset regression as a scikit-learn estimator. It needs the extra `nearspan[sklearn]`."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.criteria import Criterion
from nearspan.core.options import Family, SetOptions, parse
from nearspan.errors import InvalidInput, InvalidOption, LimitExceeded
from nearspan.library.index import Index
from nearspan.library.memory import limit_for_one_vector

try:
    from joblib import effective_n_jobs
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError("nearspan.sklearn needs scikit-learn 1.6 or later. Install nearspan[sklearn].") from error

_FOR_ONE_RESPONSE: dict[str, Any] = {"family": "subspace", "min_weight": None, "max_weight": None, "ridge": 0.0}


class BestSubset(SelectorMixin, MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression on the best at most k features, with a proof. It is also a feature selector.

    Several responses share one set of features, and then take neither another family, nor bounds, nor a ridge.

    Args:
        k: the most features to use, 1 to 256.
        family: the coefficients are free ("subspace"), sum to 1 ("flat"), are not negative ("cone"), or both
            ("simplex").
        criterion: "aic", "bic" or "ebic", to choose the number of features too.
        fit_intercept: whether to add a constant, which takes none of the k places.
        ridge: minimise the sum of squared residuals plus `ridge` times that of the squared coefficients.
        min_weight, max_weight: bounds on each chosen feature's coefficient: one number, or one for each feature.
        include, exclude: features that must or must not be chosen, by position or by column name.
        feature_groups: a name for each feature. At most one feature of each name is chosen.
        epsilon: stop once the fit is proven within 1 + epsilon of the best.
        time_limit: seconds for the search, or None. A fit that is not proven by then gives a `ConvergenceWarning`.
        n_jobs: threads, counted as in scikit-learn.

    Attributes:
        coef_: a coefficient for each feature, 0 for those not chosen. It has a row for each column of a 2-D y.
        intercept_: a number, or one for each column of a 2-D y.
        support_: a flag for each feature, true for those chosen.
        status_: "optimal", "within_epsilon" or "unproven".
        objective_: the square root of what was minimised, over all the responses.
        lower_bound_: a value of `objective_` that no allowed fit can beat. Under a criterion, no fit of the same size.
    """

    def __init__(
        self,
        k: int = 10,
        family: Family = "subspace",
        criterion: Criterion | None = None,
        fit_intercept: bool = True,
        *,
        ridge: float = 0.0,
        min_weight: ArrayLike | None = None,
        max_weight: ArrayLike | None = None,
        include: ArrayLike | None = None,
        exclude: ArrayLike | None = None,
        feature_groups: Any = None,
        epsilon: float = 0.0,
        time_limit: float | None = 10.0,
        n_jobs: int | None = None,
    ) -> None:
        self.k, self.family, self.criterion, self.fit_intercept = k, family, criterion, fit_intercept
        self.ridge, self.min_weight, self.max_weight = ridge, min_weight, max_weight
        self.include, self.exclude, self.feature_groups = include, exclude, feature_groups
        self.epsilon, self.time_limit, self.n_jobs = epsilon, time_limit, n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the features and their coefficients. A criterion counts the samples whose weight is above 0."""
        cases, responses = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        if responses.shape[1:] == (1,) and self._set_for_one_response():
            responses = column_or_1d(responses, warn=True)
        vectors, threads = responses.reshape(len(cases), -1).T, effective_n_jobs(self.n_jobs)
        labels = getattr(self, "feature_names_in_", None)
        limit = limit_for_one_vector(cases.shape[1], len(cases), parse(SetOptions, {"k": self.k}).k)
        index = Index(cases.T, labels, self.feature_groups, kind="gram", memory_limit=limit, threads=threads)
        shared = {
            "intercept": self.fit_intercept,
            "dimension_weights": _read_sample_weight(sample_weight, len(cases)),
            "threads": threads,
        }
        fit = self._fit_one if len(vectors) == 1 else self._fit_several
        chosen, coefficients, intercepts = fit(index, vectors, shared)
        self.support_ = np.isin(np.arange(len(index)), chosen)
        intercepts = np.zeros(len(vectors)) if intercepts is None else intercepts
        is_one = responses.ndim == 1
        self.coef_: Floats = coefficients[0] if is_one else coefficients
        self.intercept_: float | Floats = float(intercepts[0]) if is_one else intercepts
        if self.status_ == "unproven":
            warnings.warn(
                f"The chosen features are not proven best: the objective is {self.objective_:.6g}, and its lower "
                f"bound {self.lower_bound_:.6g}. Raise time_limit or epsilon, or lower k.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_)

    def _search_options(self) -> dict[str, Any]:
        names = ("k", "criterion", "include", "exclude", "epsilon", "time_limit")
        return {name: getattr(self, name) for name in names} | {"one_per_group": self.feature_groups is not None}

    def _fit_one(self, index: Index, vectors: Floats, shared: dict[str, Any]) -> tuple[Ints, Floats, Floats | None]:
        own = {name: getattr(self, name) for name in _FOR_ONE_RESPONSE}
        fits = index.query(vectors, **own, **self._search_options(), **shared)
        if fits.status[0] == "infeasible":
            raise InvalidOption(
                f"No {self.k} features have coefficients within `min_weight` and `max_weight` that suit the family. "
                "Widen those, or raise `k`."
            )
        if np.isnan(fits.distance[0]):
            raise LimitExceeded("No coefficients within the bounds were found in time. Raise `time_limit`.")
        self._keep_proof(fits.status[0], fits.objective[0], fits.lower_bound[0])
        return fits.indices[0], fits.dense(), fits.intercept

    def _fit_several(self, index: Index, vectors: Floats, shared: dict[str, Any]) -> tuple[Ints, Floats, Floats | None]:
        if names := self._set_for_one_response():
            raise InvalidOption(
                f"Several responses share one set with free coefficients, and so cannot honour `{names[0]}`. "
                "Leave it out, or give each response a set of its own by MultiOutputRegressor."
            )
        selection = index.select(vectors, **self._search_options(), **shared)
        chosen = selection.indices
        fits = index.query(vectors, max(len(chosen), 1), "subspace", include=chosen, only=chosen, **shared)
        self._keep_proof(selection.status, selection.distance, selection.lower_bound)
        return chosen, fits.dense(), fits.intercept

    def _set_for_one_response(self) -> list[str]:
        return [name for name, default in _FOR_ONE_RESPONSE.items() if not np.array_equal(getattr(self, name), default)]

    def _keep_proof(self, status: str, objective: float, lower_bound: float) -> None:
        self.status_, self.objective_, self.lower_bound_ = str(status), float(objective), float(lower_bound)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self._set_for_one_response()
        tags.regressor_tags.poor_score = self.family != "subspace"  # its coefficients cannot take every value
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _read_sample_weight(given: ArrayLike | None, count: int) -> Floats | None:
    """By position, as scikit-learn takes them, even from a pandas series."""
    if given is None:
        return None
    weights = np.asarray(given, np.float64)
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    if weights.shape != (count,) or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InvalidInput(
            f"`sample_weight` must be a weight from 0 for each of the {count} samples, and not all zero."
        )
    return weights
