"""What can be proven in a given time, and what a limit costs in distance."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.peers import PEERS
from benchmarks.search import refit
from benchmarks.timing import fastest, heading, row, timed
from benchmarks.workloads import Workload, mixtures, read
from nearspan import Index

SIZES = (20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000, 7000)
KS = (2, 3, 4, 5, 6, 8, 12)
PLOT = Path(__file__).parents[1] / "docs" / "images" / "time-and-distance.png"


def reach(seed: int) -> None:
    """The largest n at which two of three queries are proven in 1 ms, and in 1 s."""
    rng = np.random.default_rng(seed)
    spectra = rng.permutation(read("earthlib")["points"].astype(np.float64))
    noise, predictors = rng.normal(size=(SIZES[-1], 30)), rng.normal(size=(1000, 2000)) + rng.normal(size=2000)
    heading("Points and vectors", "Family", *(f"k = {k}" for k in KS))
    for name, points, family in (
        ("Spectra, mixtures", spectra, "simplex"),
        ("Spectra, mixtures", spectra, "subspace"),
        ("Gaussian, d = 30", noise, "simplex"),
        ("Gaussian, d = 30", noise, "subspace"),
        ("Predictors, d = 2,000, mixtures", predictors, "subspace"),
    ):
        largest, going = {k: ["none", "none"] for k in KS}, list(KS)
        for n in (size for size in SIZES if size <= len(points)):
            query = partial(Index(points[:n]).query, family=family, threads=1) if going else print
            for k in going.copy():
                vectors = rng.normal(size=(3, 30)) if points is noise else mixtures(points[:n], 3, k, rng)
                times: list[float] = []
                while len(times) < 2 or (len(times) == 2 and min(times) <= 1 and max(times) > 1e-3):
                    times.append(timed(partial(query, vectors[len(times)], k), 0)[0])
                for place, limit in enumerate((1e-3, 1.0)):
                    if sorted(times)[1] <= limit:
                        largest[k][place] = f"{n:,}"
                if sorted(times)[1] > 1.0:
                    going.remove(k)
        row(name, family, *(" / ".join(largest[k]) for k in KS))


def plot(seed: int) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), dpi=130, layout="constrained")
    loads = (
        Workload("usgs498", "simplex", 4, 200, ("SPAMS decompSimplex",)),
        Workload("usgs498", "subspace", 3, 200, ("scikit-learn OMP", "SPAMS omp")),
    )
    for axes, load in zip(figure.subplots(1, 2, sharey=True), loads, strict=True):
        points, queries = load.load(seed)
        query = partial(Index(points).query, queries, load.k, load.family, threads=1)
        runs = [timed(partial(query, time_limit=limit), 0.3) for limit in (0, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 2e-2, None)]
        best = runs[-1][1].distance
        curve = [(seconds / len(queries) * 1e3, 100 * np.mean(fits.distance / best - 1)) for seconds, fits in runs]
        axes.plot(*zip(*curve, strict=True), "o-", markersize=4, label="nearspan, by time limit")
        axes.annotate("proven", curve[-1], xytext=(5, 5), textcoords="offset points")
        for name, marker in zip(load.peers, "s^", strict=False):
            seconds, chosen = fastest(partial(PEERS[name][0], points, queries, load.k))
            above = 100 * np.mean(refit(points, queries, load, chosen) / best - 1)
            axes.plot(seconds / len(queries) * 1e3, above, marker, label=name)
        axes.set(title=f"498 USGS spectra, {load.family}, k = {load.k}", xscale="log", xlabel="Mean time a query (ms)")
        axes.set_yscale("symlog", linthresh=1)
        axes.set(ylim=(-0.1, 300), yticks=(0, 1, 10, 100), yticklabels=("0", "1%", "10%", "100%"))
        axes.set(xlim=(0.02, 6), xticks=(0.03, 0.1, 0.3, 1, 3), xticklabels=("0.03", "0.1", "0.3", "1", "3"))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(loc="lower left", fontsize=9)
    figure.axes[0].set_ylabel("Mean distance above the best")
    figure.savefig(PLOT)
    print(f"\nWrote {PLOT}")
