import numpy as np
import pandas as pd
import pytest
from spectral.io import envi

from nearspan import Index
from nearspan.cli import inputs

RNG = np.random.default_rng(3)
LIBRARY, LABELS = RNG.random((300, 60)), [f"p{row}" for row in range(300)]
FRACTIONS = RNG.dirichlet(np.ones(3), 2000)
PIXELS = FRACTIONS @ LIBRARY[[4, 9, 17]] + RNG.normal(0, 0.001, (2000, 60))
FIT = "fit library.npz scene.npy -k 3 --family simplex"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "chunk_rows", lambda d: 640)
    np.savez(tmp_path / "library.npz", points=LIBRARY, labels=LABELS, groups=["a", "b", "c"] * 100)
    np.savez(tmp_path / "ungrouped.npz", points=LIBRARY, labels=LABELS)
    np.save(tmp_path / "scene.npy", PIXELS.reshape(50, 40, 60))


def test_the_maps_are_of_the_selected_points(run):
    printed = run("fit ungrouped.npz scene.npy -k 3 --family simplex --select 8 -o maps.hdr --plot maps.png")
    assert "Selected 3 of 300 points (optimal): p4, p9, p17." in printed.err
    maps = envi.open("maps.hdr")
    assert maps.metadata["band names"] == ["p4", "p9", "p17", "distance"]
    np.testing.assert_allclose(maps.open_memmap().reshape(2000, 4)[:, :3], FRACTIONS, atol=0.01)


def test_the_selection_follows_the_options_of_the_set_and_not_those_of_each_fit(run):
    run(f"{FIT} --select 5 --exclude p9 --include p0 --intercept --one-per-group -o out.npz")
    index, shared = Index(LIBRARY, groups=["a", "b", "c"] * 100), {"exclude": [9], "include": [0], "intercept": True}
    only = index.select(PIXELS, 5, "aic", time_limit=None, **shared).indices
    fits = index.query(PIXELS, 3, "simplex", only=only, one_per_group=True, **shared)
    assert len(only) > 3
    np.testing.assert_array_equal(np.load("out.npz")["indices"], fits.indices)


def test_several_targets_share_their_predictors(run):
    table = pd.DataFrame(RNG.normal(size=(100, 6)), columns=[*"abcdef"])
    noise = RNG.normal(0, 0.1, (2, 100))
    table.assign(y=table.b + table.e + noise[0], z=table.b - table.e + noise[1]).to_csv("table.csv", index=False)
    assert ": b, e." in run("fit table.csv --target y --target z -k 2 --family subspace --select 2").err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{FIT} --select 0", "--select takes"),
        (f"{FIT} --select 1 --include p1,p2", "--include names 2 points, but --select is 1"),
        ("fit library.npz --members p1 -k 2 --family cone --select 3", "for VECTORS or for --target"),
        ("fit library.npz scene.npy -k 2 --family subspace --kind induced --select 3", "cannot honour --select"),
    ],
)
def test_refusals(run, command, words):
    with pytest.raises(SystemExit, match=words):
        run(command)
