"""Fill values, scales, and the sample across a file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearspan import formats
from nearspan.errors import LimitExceeded
from nearspan.formats import MissingValue, ReadLimits, ReadOptions

NAN = np.nan


@pytest.mark.parametrize(
    ("fill", "others", "is_missing"),
    [
        (-9999, (0.1, 0.9), True),
        (-9999, (-40, 12_000), True),
        (-9999, (-5_000, 5_000), False),
        (-999, (0, 50_000), True),
        (-999, (-2_000, 3), False),
        (-99.99, (-8.5, 60), True),
        (-32768, (0, 10_000), True),
        (65535, (0, 10_000), True),
        (65535, (0, 60_000), False),
        (-3.4028235e38, (0, 1), True),
        (3.4e38, (0, 1), True),
        (-1.7976931348623157e308, (0, 1), True),
        (255, (0, 1), False),
        (127, (0, 1), False),
        (0, (500, 900), False),
        (-9998, (0, 1), False),
    ],
)
def test_a_customary_fill_value_is_missing_only_where_it_stands_apart(fill, others, is_missing, write, vectors):
    table = vectors(write(f"x,y\n{others[0]},{fill}\n{others[1]},{others[0]}\n"))
    assert_array_equal(table.values, [[others[0], NAN if is_missing else fill], others[::-1]])
    assert any("as missing" in note for note in table.reading.notes) == is_missing


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fill_values_that_passed_through_float32(dtype, tmp_path, vectors):
    np.save(tmp_path / "a.npy", np.array([[-99.99, 1], [2, -999], [np.inf, 3]], np.float32).astype(dtype))
    assert_array_equal(vectors(tmp_path / "a.npy").values, [[NAN, 1], [2, NAN], [NAN, NAN]])


def test_no_data_replaces_the_defaults(write, points, vectors):
    path = write("x,y\n-9999,0\n1,2\n")
    with pytest.raises(MissingValue, match="line 2, column 'x'"):
        points(path)
    assert points(path, no_data="none").values.tolist() == [[-9999, 0], [1, 2]]
    assert_array_equal(vectors(path, no_data="0").values, [[-9999, NAN], [1, 2]])


@pytest.mark.parametrize(("late", "is_missing"), [(100, True), (60_000, False)])
def test_a_fill_value_is_decided_once_for_the_whole_file(late, is_missing, tmp_path):
    stored = np.random.default_rng(0).integers(0, 100, (30_000, 40)).astype(np.uint16)
    stored[5, 3] = stored[29_000, 3] = 65535
    stored[20_000, 7] = late
    np.save(tmp_path / "a.npy", stored)
    chunks = list(formats.stream_vectors(formats.local_source(tmp_path / "a.npy"), rows=1_000))
    values = np.concatenate([chunk.values for chunk in chunks])
    assert_array_equal(values, np.where((stored == 65535) & is_missing, NAN, stored))
    assert len(chunks[-1].reading.notes) == 1


def test_scale_comes_after_the_fill_value(write, vectors):
    table = vectors(write("x,y\n-9999,5000\n100,2000\n"), scale=1e-4)
    assert_allclose(table.values, [[NAN, 0.5], [0.01, 0.2]])
    assert table.reading.scale == 1e-4


def test_a_sample_runs_through_the_file_and_leaves_out_its_borders(tmp_path):
    cube = np.arange(1, 401, dtype=np.int16)[:, None, None] * np.ones((400, 500, 50), np.int16)
    cube[:100], cube[:, :20] = 0, -9999
    np.save(tmp_path / "a.npy", cube)
    sample = formats.sample_vectors(formats.local_source(tmp_path / "a.npy"), ReadOptions(scale=0.5), count=300)
    assert sample.values.shape == (300, 50)
    assert 50 < sample.values.min() < 70 < 180 < sample.values.max() <= 200
    assert sample.reading.n == 300


def test_points_whose_index_would_not_fit_are_refused_by_their_shape(tmp_path, points):
    np.savez_compressed(tmp_path / "a.npz", np.full((50_000, 40), NAN, np.float16))
    with pytest.raises(LimitExceeded, match="50,000 x 40 points"):
        points(tmp_path / "a.npz", ReadLimits(max_index_bytes=10**6))


def test_a_vector_of_nothing_but_a_fill_value_sets_it_apart(write, vectors):
    rows = "3000,-2500,400\n2000,-9999,8000\n"
    assert not np.isnan(vectors(write("a,b,c\n" + rows)).values).any()
    assert np.isnan(vectors(write("a,b,c\n-9999,-9999,-9999\n" + rows)).values).sum(axis=1).tolist() == [3, 0, 1]
