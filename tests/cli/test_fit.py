import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from spectral.io import envi

from nearspan import Index
from nearspan.cli import inputs
from nearspan.core.options import IndexOptions, QueryOptions
from nearspan.formats import ReadOptions

RANDOM = np.random.default_rng(0)
POINTS, VECTORS = RANDOM.random((12, 6)), RANDOM.random((5, 6))
LABELS, GROUPS, BANDS = [f"p{row}" for row in range(12)], ["oak", "sand", "tar"] * 4, list("uvwxyz")
FIT = "fit points.csv vectors.csv -k 3 --family simplex --points-group-column kind"


@pytest.fixture(autouse=True)
def files(tmp_path):
    pd.DataFrame(POINTS, LABELS, BANDS).assign(kind=GROUPS).to_csv(tmp_path / "points.csv")
    pd.DataFrame(VECTORS, list("abcde"), BANDS)[BANDS[::-1]].to_csv(tmp_path / "vectors.csv")


@pytest.fixture(scope="module")
def index():
    return Index(POINTS, LABELS, GROUPS)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--include p3 --exclude p0,1 --exclude 2", {"include": [3], "exclude": [0, 1, 2]}),
        ("--only p0,p1,2 --only p4,5 --exclude-groups tar", {"only": [0, 1, 4]}),
        ("--only-groups oak,tar", {"exclude": [1, 4, 7, 10]}),
        ("--one-per-group --origin --min-gain 0.3", {"one_per_group": True, "origin": True, "min_gain": 0.3}),
        ("--intercept --reconstruct --time-limit none --threads 1", {"intercept": True, "reconstruct": True}),
        ("--dimension-weights 1,0,2,1,5,1", {"dimension_weights": [1, 0, 2, 1, 5, 1]}),
        ("--dimension-weights weights.csv", {"dimension_weights": [1, 0, 2, 1, 5, 1]}),
        (
            "--exclude 0, 1, 2 --dimension-weights '1, 0, 2, 1, 5, 1'",
            {"exclude": [0, 1, 2], "dimension_weights": [1, 0, 2, 1, 5, 1]},
        ),
        ("--top 2 --by-size", {"top": 2, "by_size": True}),
        ("--min-weight -0.1 --max-weight 0.4 --ridge 0.2", {"max_weight": 0.4, "ridge": 0.2}),
        ("--origin --min-origin 0.1 --max-origin 0.2", {"origin": True, "min_origin": 0.1, "max_origin": 0.2}),
        (f"--max-weight {','.join(['0.2', 'none', '0.5'] * 4)}", {"max_weight": [0.2, None, 0.5] * 4}),
        ("--max-weight caps.csv", {"max_weight": np.linspace(0.2, 0.5, 12)}),
    ],
)
def test_it_answers_as_the_library_does(flags, options, run, index):
    pd.Series(np.linspace(0.2, 0.5, 12), LABELS, name="cap")[::-1].to_csv("caps.csv", index_label="point")
    Path("weights.csv").write_text("band,weight\nv,0\nu,1\nw,2\nx,1\ny,5\nz,1\n")
    printed = run(f"{FIT} {flags} -o out.npz")
    expected, saved = index.query(VECTORS, 3, "simplex", **options), np.load("out.npz")
    for name in ("indices", "weights", "distance", "origin_weight", "intercept", "group_weights", "fitted"):
        assert (name in saved) == (getattr(expected, name) is not None)
        if name in saved:
            assert_allclose(saved[name], getattr(expected, name), atol=1e-12)
    assert ("alternatives/0/indices" in saved) == ("by_size/2/indices" in saved) == ("top" in options)
    assert saved["vector_labels"].tolist() == list("abcde")
    assert printed.out == ""
    assert "points.csv: 12 points in 6 dimensions" in printed.err
    assert "5 optimal" in printed.err


def test_none_lifts_the_time_limit(run, monkeypatch):
    limits, query = [], Index.query
    monkeypatch.setattr(Index, "query", lambda *a, **given: limits.append(given["time_limit"]) or query(*a, **given))
    run(f"{FIT} --time-limit none")
    assert limits == [None]


def test_every_option_has_a_flag(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = run("fit --help").out
    names = [*QueryOptions.model_fields, *IndexOptions.model_fields, *(f"points_{n}" for n in ReadOptions.model_fields)]
    assert [name for name in names if f"--{name.replace('_', '-')} " not in shown] == []


def test_the_table_reads_as_sums(run):
    Path("p.csv").write_text("name,x,y\nleft,1,0\n\x1b[2Jup,0,1\n")
    Path("v.csv").write_text("name,x,y\na,3,-20000\nb,oops,1\nc,0,0\n")
    printed = run("fit p.csv v.csv -k 2 --family subspace")
    assert printed.out.splitlines() == [
        "vector  status   distance  fit",
        "a       optimal         0  -20000 \\x1b[2Jup + 3 left",
        "b       no_data",
        "c       optimal         0  0",
    ]
    assert "'oops' in line 3" in printed.err
    assert run("fit p.csv v.csv -k 2 --family subspace -q").err == ""


def test_large_answers_are_made_a_few_vectors_at_a_time(run, index, monkeypatch):
    counts, query = [], Index.query
    monkeypatch.setattr(
        Index, "query", lambda *own, **given: counts.append(len(given["vectors"])) or query(*own, **given)
    )
    run(f"{FIT} --by-size -o whole.csv")
    monkeypatch.setattr("nearspan.cli.run._ANSWER_VALUES", 200)
    run(f"{FIT} --by-size -o parts.csv")
    assert counts == [5, 2, 2, 1]
    pd.testing.assert_frame_equal(pd.read_csv("parts.csv"), pd.read_csv("whole.csv"))


def test_chunks_keep_their_order_and_numbers(run, index, monkeypatch):
    monkeypatch.setattr(inputs, "chunk_rows", lambda d: 2)
    run(f"{FIT} -o out.csv")
    table = pd.read_csv("out.csv")
    assert (table.vector.tolist(), table.vector_label.tolist()) == (list(range(5)), list("abcde"))
    assert_allclose(table.distance, index.query(VECTORS, 3, "simplex").distance)
    assert run(f"{FIT} -o -").out == Path("out.csv").read_text()


def test_a_table_has_a_row_for_each_alternative_and_size(run, index):
    run(f"{FIT} --top 2 --by-size --reconstruct -o out.csv")
    table, fits = pd.read_csv("out.csv").set_index("fit"), index.query(VECTORS, 3, "simplex", top=2, by_size=True)
    assert_allclose(table.loc["alternative 1"].distance, fits.alternatives[0].distance)
    assert_allclose(table.loc["size 1"].filter(like="fitted_"), POINTS[fits.by_size[0].indices[:, 0]])
    assert table.loc["size 1"][["index_2", "label_2", "weight_3"]].isna().all(axis=None)


def test_members_and_a_saved_index(run, index):
    run("fit points.csv --save-index saved")
    run("fit saved --members all -k 2 --family flat -o all.parquet")
    expected = index.query(members=list(range(12)), k=2, family="flat")
    assert_allclose(pd.read_parquet("all.parquet").distance, expected.distance)
    assert [line.split()[0] for line in run("fit saved --members p7,2 -k 2 --family flat").out.splitlines()[1:]] == [
        "p7",
        "p2",
    ]


@pytest.mark.parametrize("kind", ["graph", "induced"])
def test_other_kinds(kind, run, index):
    # With no time limit, since a first use compiles kernels on the clock.
    run(f"fit points.csv vectors.csv -k 2 --family flat --kind {kind} --time-limit none --save-index saved -o out.npz")
    assert Index.load("saved").kind == kind
    assert_allclose(np.load("out.npz")["distance"], index.query(VECTORS, 2, "flat").distance)


def test_a_target_is_fitted_by_the_other_columns(run):
    table = pd.DataFrame(POINTS, columns=BANDS).assign(goal=2 * POINTS[:, 1] - POINTS[:, 4] + 7)
    table.loc[3, "goal"] = table.loc[5, "u"] = np.nan
    table.to_csv("table.csv", index=False)
    printed = run("fit table.csv --target goal -k 2 --family subspace --intercept --points-drop-missing dimensions")
    assert printed.out.endswith("2 v - 1 y + 7 (intercept)\n")


def test_none_is_passed_on_as_no_column(run):
    Path("p.csv").write_text("1,9\n2,3\n3,8\n4,1\n")
    assert "4 points in 2" in run("fit p.csv --points-label-column none --points-no-header --save-index saved").err


@pytest.fixture
def cube(tmp_path):
    pixels = np.random.default_rng(1).dirichlet(np.ones(2), 12) @ POINTS[:2] * 0.8
    pixels[5] = -9999
    place = {"map info": "{UTM, 1, 1, 383000, 5824000, 30, 30, 33, North, WGS-84}", "data ignore value": -9999}
    envi.save_image(str(tmp_path / "cube.hdr"), pixels.reshape(3, 4, 6), metadata=place)
    return pixels


def test_maps_keep_the_place_of_the_cube(run, cube):
    run(FIT.replace("vectors.csv", "cube.img") + " --origin -o maps.hdr -o maps.npz --plot maps.png")
    maps, fits = envi.open("maps.hdr"), np.load("maps.npz")
    assert maps.metadata["band names"] == ["oak", "sand", "tar", "origin", "distance"]
    assert maps.metadata["map info"] == envi.open("cube.hdr").metadata["map info"]
    expected = np.column_stack([fits["group_weights"], fits["origin_weight"], fits["distance"]]).reshape(3, 4, 5)
    assert_allclose(maps.open_memmap(), expected, atol=1e-6)
    assert np.isnan(expected[1, 1]).all()
    assert_allclose(expected[0, 0, 3], 0.2)
    assert matplotlib.image.imread("maps.png").std() > 0.1


def test_a_plot_draws_labels_as_text(run):
    Path("vectors.csv").write_text("name,u,v,w,x,y,z\n$\\bad{$,1,2,,4,5,6\nnothing,,,,,,\n")
    run(f"{FIT} --intercept --plot fit.svg")
    drawing = Path("fit.svg").read_text()
    assert all(words in drawing for words in ("$\\bad{$: distance", "nothing: no data", "residual", "intercept"))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit points.csv vectors.csv -k 2", "--family"),
        ("fit points.csv -k 2 --family cone", "one of VECTORS, --target and --members"),
        ("fit absent.csv vectors.csv -k 2 --family cone", "absent.csv does not exist"),
        (f"{FIT} --top 0", "--top must be at least 1"),
        (f"{FIT} --include p33", "Did you mean 'p3'"),
        (f"{FIT} --vectors-key a", "--vectors-key does not apply"),
        (f"{FIT} --memory-limit 1e-9", "index memory limit"),
        (f"{FIT} -o out.txt", "-o takes one table"),
        (f"{FIT} -o maps.hdr", "need an image cube"),
        (f"{FIT} -o no/out.csv", "cannot be written"),
        (f"{FIT} -o ./vectors.csv", "would be overwritten"),
        ("fit points.csv cube.img -k 2 --family cone -o cube.bsq", "cube.hdr is one of the inputs"),
        ("fit points.csv axis.csv -k 2 --family cone -o out.csv", "Give --vectors-has-header or --vectors-no-header"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(command, words, run, cube):
    Path("axis.csv").write_text("1,2,3,4,5,6\n0,1,0,1,0,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=f"^nearspan: .*{words}"):
        run(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_terminal_gets_a_progress_bar_and_a_small_fit_imports_little(tmp_path):
    screen, terminal = pty.openpty()
    script = "import sys; from nearspan.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, *FIT.split(), "-o", "out.csv"]
    child = subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    modules = set(child.communicate()[0].decode().split())
    assert child.returncode == 0
    assert b"Fitting" in shown
    assert not modules & {"pandas", "matplotlib", "fastapi", "redis", "spectral"}


def test_a_target_loses_the_cases_that_its_predictors_lose_though_their_names_repeat(run):
    Path("teams.csv").write_text("team,a,y\nu,1,2\nu,,3\nv,2,4\nv,4,8\n")
    printed = run("fit teams.csv --target y -k 1 --family cone --points-drop-missing dimensions").out
    assert printed.split()[-2:] == ["2", "a"]


def test_infeasible_vectors_are_named_so_and_are_empty_in_tables_and_maps(run):
    assert run(f"{FIT} --max-weight 0.3").out.split()[4:] == [word for name in "abcde" for word in (name, "infeasible")]
    np.save("cube.npy", VECTORS[np.newaxis].repeat(2, axis=0))
    run(f"{FIT.replace('vectors.csv', 'cube.npy')} --max-weight 0.3 -o maps.hdr -o fits.csv --wide --plot maps.png")
    table = pd.read_csv("fits.csv")
    assert set(table.status) == {"infeasible"}
    assert table[["distance", "rmse", "group_oak"]].isna().all(axis=None)
    assert np.isnan(envi.open("maps.hdr").open_memmap()).all()


def test_bounds_apply_to_the_points_that_select_leaves(run):
    run(f"{FIT} --select 6 --max-weight 0.6 -o out.npz")
    assert np.load("out.npz")["weights"].max() <= 0.6
    assert set(np.load("out.npz")["status"]) == {"optimal"}


def test_one_vector_among_thousands_of_points_stores_no_matrix(run, monkeypatch):
    points, sizes, query = np.random.default_rng(1).normal(size=(3100, 200)), [], Index.query
    np.save("wide.npy", points)
    np.save("one.npy", points[np.newaxis, [5, 50, 500, 3000]].sum(axis=1))

    def measured(index, *vectors, **options):
        sizes.append(index.nbytes)
        return query(index, *vectors, **options)

    monkeypatch.setattr(Index, "query", measured)
    run("fit wide.npy one.npy -k 4 --family cone -o out.csv")
    assert pd.read_csv("out.csv").status[0] == "optimal"
    assert max(sizes) < 4 * 3100**2
