"""One regression on a million cases, from raw arrays to the proof."""

from time import process_time

import numpy as np

from benchmarks.timing import duration, heading, row
from nearspan import Index

CASES, PREDICTORS = 1_000_000, 50
QUERIES = {
    "k = 10": {"k": 10},
    "`by_size` to k = 20": {"k": 20, "by_size": True},
    "`top=100` at k = 10": {"k": 10, "top": 100},
    "`bic` and `uncertainty` to k = 20": {"k": 20, "criterion": "bic", "uncertainty": True},
}


def table(seed: int) -> None:
    rng = np.random.default_rng(seed)
    cases = rng.standard_normal((CASES, PREDICTORS))
    cases[:, 1:] += 0.5 * cases[:, :-1]
    response = cases[:, ::5].sum(axis=1) + 3 * rng.standard_normal(CASES)
    common = {"family": "subspace", "intercept": True, "time_limit": None, "threads": 1}
    Index(cases[:10_000].T).query(response[:10_000], 3, **common, uncertainty=True)  # loads the compiled code

    start = process_time()
    np.linalg.lstsq(cases, response)
    print(f"NumPy's lstsq on all the predictors takes {duration(process_time() - start)}.")
    heading("Query", "Build and first query", "A later query")
    for name, options in QUERIES.items():
        start = process_time()
        index = Index(cases.T, threads=1)
        index.query(response, **common, **options)
        middle = process_time()
        assert index.query(response, **common, **options).status[0] == "optimal"
        row(name, duration(middle - start), duration(process_time() - middle))
        del index
