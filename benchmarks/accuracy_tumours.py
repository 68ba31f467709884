"""Signature attribution against the truth."""

from time import process_time

import numpy as np

from benchmarks.accuracy_spectra import plain_nnls
from benchmarks.timing import duration, heading, row
from benchmarks.workloads import read
from nearspan import Index
from nearspan.core.arrays import Bools, Floats

COUNTS = {"k": 12, "family": "cone", "loss": "counts", "criterion": "bic", "threads": 1}
PASA = {"sbs": "2.643", "dbs": "2.780", "id": "2.815"}
CALLED = 0.5  # mutations, from which a signature counts as found
TUMOURS, MUTATIONS = 1000, 300


def _scores(truth: Floats, found: Floats) -> list[str]:
    """Jiang, Wu and Rozen's combined score, and its three parts."""
    found = np.where(found >= CALLED, found, 0.0)
    hits = ((found > 0) & (truth > 0)).sum(axis=1)
    parts = [
        np.mean(1 - np.abs(found - truth).sum(axis=1) / truth.sum(axis=1)),
        np.mean(hits / np.maximum((found > 0).sum(axis=1), 1)),
        np.mean(hits / (truth > 0).sum(axis=1)),
    ]
    return [f"{value:.3f}" for value in (sum(parts), *parts)]


def _attribute(index: Index, tumours: Floats, allowed: Bools | None, **options) -> tuple[Floats, str, str]:
    """Each tumour's mutations by signature, the share proven, and the time."""
    allowed = np.ones((len(tumours), len(index)), np.bool_) if allowed is None else allowed
    offers, offer_of = np.unique(allowed, axis=0, return_inverse=True)
    found, proven = np.zeros(allowed.shape), 0
    index.query(tumours[0], **options)
    began = process_time()
    for number, offer in enumerate(offers):
        fits = index.query(tumours[offer_of == number], only=np.flatnonzero(offer), **options)
        mutations = fits.weights if fits.counts is None else fits.counts
        found[offer_of == number] = fits.spread(mutations, np.arange(len(index)))
        proven += (fits.status == "optimal").sum()
    return found, f"{proven / len(tumours):.1%}", duration(process_time() - began)


def jiang(seed: int) -> None:
    heading("Set", "PASA", "Score", "1 - error", "Precision", "Recall", "Proven", "Time")
    for name, published in PASA.items():
        data = read(f"jiang_{name}")
        found, *rest = _attribute(Index(data["points"]), data["queries"], data["allowed"], **COUNTS)
        row(f"jiang_{name}", published, *_scores(data["truth"], found), *rest)


def poisson(seed: int) -> None:
    """Tumours of 2 to 5 random COSMIC signatures, each with at least a tenth of the mutations, and plain noise."""
    rng, signatures = np.random.default_rng(seed), read("cosmic_pcawg")["points"]
    signatures = signatures / signatures.sum(axis=1, keepdims=True)
    truth = np.zeros((TUMOURS, len(signatures)))
    for exposures in truth:
        size = rng.integers(2, 6)
        shares = 0.1 + (1 - 0.1 * size) * rng.dirichlet(np.ones(size))
        exposures[rng.choice(len(signatures), size, replace=False)] = MUTATIONS * shares
    index, tumours = Index(signatures), rng.poisson(truth @ signatures).astype(np.float64)
    heading("Settings", "Score", "1 - error", "Precision", "Recall", "Proven", "Time")
    for name, options in {
        "counts, bic": COUNTS,
        "counts, ebic": {**COUNTS, "criterion": "ebic"},
        "counts, bic, dispersion 0": {**COUNTS, "dispersion": 0},
        "squares, bic": {**COUNTS, "loss": "squares"},
        "squares, k = 5": {"k": 5, "family": "cone", "threads": 1},
    }.items():
        found, *rest = _attribute(index, tumours, None, **options)
        row(name, *_scores(truth, found), *rest)
    began, found = process_time(), plain_nnls(signatures, tumours)
    row("SciPy nnls", *_scores(truth, found), "", duration(process_time() - began))


def pcawg(seed: int) -> None:
    data = read("cosmic_pcawg")
    heading("Tumours", "Settings", "Mean size", "Worst error in a total", "Proven", "Time")
    for step, changes in (
        (1, {"time_limit": 0.05}),
        (20, {"time_limit": 1.0}),
        (20, {"criterion": "ebic"}),
        (10, {"k": 5}),
    ):
        tumours = data["queries"][::step]
        found, *rest = _attribute(Index(data["points"]), tumours, None, **COUNTS | changes)
        off, size = np.abs(found.sum(axis=1) / tumours.sum(axis=1) - 1).max(), (found > 0).sum(axis=1).mean()
        row(f"{len(found):,}", "`{}={}`".format(*next(iter(changes.items()))), f"{size:.1f}", f"{off:.0e}", *rest)
