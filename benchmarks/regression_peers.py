"""Solvers for one sparse regression, each timed from raw arrays in processor seconds. None is imported by the product.

A peer takes predictors as rows, and a response. It returns its time and the predictors that it chose.
"""

import gc
import io
import shutil
import subprocess
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from time import process_time

import numpy as np

from benchmarks.peers import Answer
from nearspan.core.arrays import Floats

_LM_SELECT = """
if (!require("lmSubsets", quietly = TRUE)) quit()
arguments <- commandArgs(TRUE)
table <- matrix(readBin(arguments[1], "double", 1e8), nrow = as.integer(arguments[2]))
x <- table[, -1]; y <- table[, 1]
least <- Inf
for (turn in 1:7) {
  seconds <- sum(system.time(fit <- lmSelect(x, y, penalty = "BIC"))[1:2])
  least <- min(least, seconds)
  if (seconds > 1) break
}
cat(least, which(unlist(fit$subset[1, -1])) - 1)
"""


def okridge(points: Floats, response: Floats, k: int) -> Answer:
    """To a gap of 1e-4, with its default ridge of 1e-5. It fails with more predictors than cases."""
    from okridge.tree import BNBTree

    gc.freeze()  # it collects garbage at every node, and should not pay for this process's other objects
    columns, began = np.asfortranarray(points.T), process_time()
    with redirect_stdout(io.StringIO()):
        weights = BNBTree(columns, response).solve(k, gap_tol=1e-4, time_limit=300)[1]
    return process_time() - began, np.flatnonzero(weights)


def lm_subsets(points: Floats, response: Floats) -> Answer | None:
    """The best set by BIC, with an intercept. None unless R has the package."""
    if shutil.which("Rscript") is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "select.R"), Path(folder, "table")
        script.write_text(_LM_SELECT)
        np.vstack([response, points]).tofile(table)
        command = ["Rscript", str(script), str(table), str(len(response))]
        words = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    return (float(words[0]), np.array(words[1:], np.int64)) if words else None


def abess(points: Floats, response: Floats, k: int) -> Answer:
    """It ignores gains below a fixed size, so it gets the response in large units, where it does much better."""
    from abess import LinearRegression

    columns, began = np.asfortranarray(points.T), process_time()
    model = LinearRegression(support_size=[k], fit_intercept=False).fit(columns, 1e4 * response)
    return process_time() - began, np.flatnonzero(model.coef_)
