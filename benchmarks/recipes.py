"""The unmixing recipe beside the mesma package: `python -m benchmarks.recipes [PIXELS [STEP]]`.

Both get the Jasper library, one spectrum a class, shade, no negative fraction, up to three spectra and one thread.
mesma fits each model freely and discards it if its shade is negative, where nearspan finds the best fit with zero
shade. So they must agree wherever nearspan's fit has shade, and elsewhere mesma can only be farther.
STEP keeps only each STEP-th spectrum, which lets mesma do many more pixels.
"""

import os
import sys
import time
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearspan import Index

K, MIN_GAIN = 3, 0.1
MODEL = {"k": K, "family": "simplex", "one_per_group": True, "origin": True, "time_limit": None, "threads": 1}
_UNUSED = -9999
_NONE_NEGATIVE = (0.0, _UNUSED, 0.0, _UNUSED, _UNUSED, _UNUSED, _UNUSED)  # fractions, shade, error, residuals
_FLOAT32 = 1e-4  # how far mesma's arithmetic may be from ours


class Unmixed(NamedTuple):
    """The best fit of each pixel with at most 1, ..., K spectra."""

    spectra: np.ndarray
    """K x pixels x K, sorted, with -1 for none."""
    fractions: np.ndarray
    """K x pixels x (classes, and then shade)."""
    distance: np.ndarray
    seconds: float

    def chosen(self) -> np.ndarray:
        """Each pixel's spectra at the size that `min_gain` picks."""
        size = (self.distance <= (1 + MIN_GAIN) * self.distance[-1]).argmax(axis=0)
        return self.spectra[size, np.arange(len(size))]


def by_nearspan(index: Index, pixels: np.ndarray) -> Unmixed:
    index.query(pixels[:2], **MODEL)
    start = time.process_time()
    fits = index.query(pixels, **MODEL, min_gain=MIN_GAIN, by_size=True)
    seconds = time.process_time() - start
    assert (fits.status == "optimal").all()
    unmixed = Unmixed(
        np.sort([np.c_[each.indices, np.full((len(pixels), K), -1)][:, :K] for each in fits.by_size]),
        np.array([np.column_stack([each.group_weights, each.origin_weight]) for each in fits.by_size]),
        np.array([each.distance for each in fits.by_size]),
        seconds,
    )
    assert (unmixed.chosen() == np.sort(fits.indices)).all()
    return unmixed


def by_mesma(library: np.ndarray, groups: np.ndarray, pixels: np.ndarray) -> Unmixed:
    """mesma chooses a size by a difference and not by a ratio, so it is run for each size."""
    from mesma.core.mesma import MesmaCore

    members = [np.flatnonzero(groups == name) for name in dict.fromkeys(groups)]
    scale = 2.0 ** np.ceil(np.log2(max(library.max(), pixels.max())))  # it refuses values above 1
    core, seconds, found = MesmaCore(n_cores=1), 0.0, []
    for size in range(1, K + 1):
        classes = combinations(range(len(members)), size)
        models = {chosen: np.array([*product(*(members[each] for each in chosen))]) for chosen in classes}
        given = (pixels.T / scale, library.T / scale, {size + 1: models}, dict(enumerate(members)), _NONE_NEGATIVE)
        start = time.process_time()
        found.append(core.execute(*given, log=lambda *_, **__: None)[:3])
        seconds += time.process_time() - start
    core.pool.close()
    spectra, fractions, rmse = (np.stack(each) for each in zip(*found, strict=True))
    best, pixel = np.array([rmse[:size].argmin(axis=0) for size in range(1, K + 1)]), np.arange(len(pixels))
    distance = rmse[best, pixel] * scale * np.sqrt(library.shape[1])
    return Unmixed(np.sort(spectra[best, :, pixel])[..., -K:], fractions[best, :, pixel], distance, seconds)


def main(count: int = 20, step: int = 1) -> None:
    with np.load(Path(os.environ["NEARSPAN_TEST_DATA"], "data", "jasper.npz")) as data:
        library, groups, scene = data["points"][::step], data["groups"][::step], data["queries"]
        pixels = np.random.default_rng(0).choice(scene[~data["query_in_library"]], count, replace=False)
    index = Index(library, groups=groups)
    ours, whole, theirs = by_nearspan(index, pixels), by_nearspan(index, scene), by_mesma(library, groups, pixels)
    shaded, same = ours.fractions[..., -1] > 0, (ours.spectra == theirs.spectra).all(axis=2)
    excess = theirs.distance / ours.distance - 1
    print(f"{count} pixels: mesma {theirs.seconds:.1f} s, nearspan {ours.seconds:.3f} s.")
    print(f"All {len(scene):,} pixels: nearspan {whole.seconds:.1f} s.")
    print(f"Fits of sizes 1 to {K} with shade: {shaded.sum()}, of which {same[shaded].sum()} have the same spectra.")
    print(f"Their fractions differ by at most {np.abs(ours.fractions - theirs.fractions)[shaded & same].max():.0e}.")
    print(f"Fits with zero shade: {(~shaded).sum()}. mesma's are a median {np.median(excess[~shaded]):.0%} farther.")
    print(f"After min_gain, {(ours.chosen() == theirs.chosen()).all(axis=1).sum()} pixels have the same spectra.")
    assert excess.min() > -_FLOAT32, "mesma found a nearer fit"
    assert excess[shaded].max() < _FLOAT32, "mesma missed a fit with shade"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
