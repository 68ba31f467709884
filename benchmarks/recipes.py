"""The MESMA recipe beside the mesma package, pixel by pixel: `python -m benchmarks.recipes [K]`.

Both get the Berlin library and pixels, one spectrum a class, shade, mesma's default limits, up to K spectra (by default
2, as in mesma) and one thread. mesma fits each model freely and discards it if it breaks a limit, where nearspan finds
the model's best fit within the limits. So they must agree wherever nearspan's fit touches no limit, and elsewhere mesma
can only be farther.
"""

import os
import sys
import time
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import duration, heading, row
from nearspan import Fits, Index, formats

LIMITS = {"min_weight": -0.05, "max_weight": 1.05, "min_origin": 0.0, "max_origin": 0.8, "max_rmse": 0.025}
MODEL = {"one_per_group": True, "origin": True, "time_limit": None, "threads": 1}
MIN_GAIN = 0.3
FUSION = 0.007  # the rmse that mesma wants from one more spectrum
_UNMODELLED = 9999
_FLOAT32 = 1e-4  # how far mesma's arithmetic may be from ours


class Unmixed(NamedTuple):
    """A fit of each pixel."""

    weights: np.ndarray
    """pixels x (the library's spectra, and then shade)."""
    rmse: np.ndarray
    """Infinite where the pixel is unmodelled or rejected."""

    @classmethod
    def of(cls, fits: Fits) -> "Unmixed":
        assert set(fits.status) <= {"optimal", "rejected"}
        rmse = np.where(fits.status == "rejected", np.inf, fits.rmse)
        return cls(np.column_stack([fits.dense(), fits.origin_weight]), rmse)

    def touches_a_limit(self) -> np.ndarray:
        at_fraction = np.isin(self.weights[:, :-1], (LIMITS["min_weight"], LIMITS["max_weight"])).any(axis=1)
        return at_fraction | np.isin(self.weights[:, -1], (LIMITS["min_origin"], LIMITS["max_origin"]))

    def has_the_spectra_of(self, other: "Unmixed") -> np.ndarray:
        same = ((self.weights != 0) == (other.weights != 0))[:, :-1].all(axis=1)
        return same & np.isfinite(self.rmse) & np.isfinite(other.rmse)


def by_mesma(index: Index, pixels: np.ndarray, sizes: range, fusion: float) -> tuple[Unmixed, float]:
    """Its fits under its default limits, and their processor time."""
    from mesma.core.mesma import MesmaCore

    members = [np.flatnonzero(np.array(index.groups) == name) for name in dict.fromkeys(index.groups)]
    models = {
        size + 1: {
            classes: np.array([*product(*(members[each] for each in classes))])
            for classes in combinations(range(len(members)), size)
        }
        for size in sizes
    }
    core, start = MesmaCore(n_cores=1), time.process_time()
    given = pixels.T, index.points.T, models, dict(enumerate(members))
    spectra, fractions, rmse, _ = core.execute(*given, fusion_value=fusion, log=lambda *_, **__: None)
    seconds = time.process_time() - start
    core.pool.close()
    weights = np.zeros((len(pixels), len(index) + 1))
    np.put_along_axis(weights, spectra.T, fractions[:-1].T, axis=1)  # a class that is left out has -1
    weights[:, -1] = fractions[-1]
    return Unmixed(weights, np.where(rmse == _UNMODELLED, np.inf, rmse)), seconds


def by_fusion(sizes: list[Fits]) -> Unmixed:
    """mesma's choice among the sizes: the nearest of those that gain enough on the one before."""
    weights, rmse = (np.array(each) for each in zip(*map(Unmixed.of, sizes), strict=True))
    rmse[1:][rmse[1:] > rmse[:-1] - FUSION] = np.inf
    chosen = rmse.argmin(axis=0), np.arange(rmse.shape[1])
    return Unmixed(weights[chosen], rmse[chosen])


def compare(name: str, ours: Unmixed, theirs: Unmixed) -> None:
    same, both = ours.has_the_spectra_of(theirs), np.isfinite(ours.rmse) & np.isfinite(theirs.rmse)
    neither = np.isinf(ours.rmse) & np.isinf(theirs.rmse)
    only_ours, only_theirs = np.isinf(theirs.rmse) & ~neither, np.isinf(ours.rmse) & ~neither
    row(name, *(each.sum() for each in (same, both & ~same, neither, only_ours, only_theirs)))


def cloud(wavelengths: np.ndarray) -> np.ndarray:
    """A made-up thick cloud: bright and flat to 1.3 µm, and darker where water drops absorb."""
    return np.interp(wavelengths, [0.4, 1.3, 1.5, 1.7, 2.0, 2.25, 2.45], [0.9, 0.85, 0.55, 0.65, 0.35, 0.45, 0.3])


def main(k: int = 2) -> None:
    folder = Path(os.environ["NEARSPAN_TEST_DATA"], "data", "files")
    options = formats.ReadOptions(scale=1e-4, group_column="level_2")
    library = formats.read_points(formats.local_source(folder / "library_berlin.sli"), options)
    pixels = formats.read_points(formats.local_source(folder / "enmap_berlin_pixels.csv"), options).values
    index = Index(library.values, groups=library.groups)
    index.query(pixels, k, "flat", **MODEL, **LIMITS)
    start = time.process_time()
    fits = index.query(pixels, k, "flat", **MODEL, **LIMITS, min_gain=MIN_GAIN)
    seconds = time.process_time() - start
    fused, their_seconds = by_mesma(index, pixels, range(1, k + 1), FUSION)
    print(f"{len(pixels)} pixels: mesma {duration(their_seconds)}, nearspan {duration(seconds)}.")

    sizes = index.query(pixels, k, "flat", **MODEL, **LIMITS, by_size=True).by_size
    ours = Unmixed.of(sizes[-1])
    theirs = by_mesma(index, pixels, range(1, k + 1), -np.inf)[0]
    heading("Size", "Same spectra", "Others", "Neither fits", "Only nearspan fits", "Only mesma fits")
    compare(f"The best of at most {k}", ours, theirs)
    compare("Chosen by mesma's rule", by_fusion(sizes), fused)
    compare("Chosen, each by its rule", Unmixed.of(fits), fused)
    inside = ~ours.touches_a_limit() & np.isfinite(ours.rmse)
    both = ~inside & np.isfinite(theirs.rmse)
    print(f"\n{inside.sum()} of nearspan's best fits touch no limit. Their fractions are within", end=" ")
    print(f"{np.abs(ours.weights - theirs.weights)[inside].max():.0e} of mesma's.")
    excess = theirs.rmse[both] / ours.rmse[both] - 1
    print(f"In {both.sum()} others mesma's rmse is a median {np.median(excess):.0%} larger.")
    assert ours.has_the_spectra_of(theirs)[inside].all(), "they differ within the limits"
    assert (ours.rmse <= theirs.rmse * (1 + _FLOAT32)).all(), "mesma found a nearer fit"

    white = cloud(np.array(library.dimensions, float))[np.newaxis]
    free, limited = index.query(white, k, "simplex", **MODEL), index.query(white, k, "flat", **MODEL, **LIMITS)
    shares = dict(zip(free.group_names, free.group_weights[0].round(2).tolist(), strict=True))
    print(f"A cloud, without limits: {free.status[0]}, {shares}. With them: {limited.status[0]}.", end=" ")
    print(f"mesma's rmse: {by_mesma(index, white, range(1, k + 1), FUSION)[0].rmse[0]}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
