import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearspan.formats import AmbiguousFile, BadValue, UnreadableFile


def test_a_folder_of_spectra_is_labelled_by_file_name(tmp_path, write, points, vectors):
    write("wavelength,r\n450,1000\n550,3000\n650,2000\n", "oak.csv")
    write("450 4000\n550 1000\n650 5000\n", "dry soil.txt")
    write("name,450,550,650\nx,7000,9000,8000\n", "snow.csv")
    write("Measured in May", "README.txt")
    write(b"\0\0\0\1Bud1", ".DS_Store")
    for read in (points, vectors):
        table = read(tmp_path, scale=0.5)
        assert table.labels == ("dry soil", "oak", "snow")
        assert table.values.tolist() == [[2000, 500, 2500], [500, 1500, 1000], [3500, 4500, 4000]]
        assert table.dimensions == ("450", "550", "650")


def test_a_fault_names_its_file(tmp_path, write, points):
    with pytest.raises(UnreadableFile, match="no files"):
        points(tmp_path)
    write("wl,r\n450,1\n550,3\n650,2\n", "a.csv")
    write("wl,r,sd\n450,1,1\n550,3,1\n650,2,1\n", "b.csv")
    with pytest.raises(AmbiguousFile, match=r"b\.csv: .*one spectrum"):
        points(tmp_path)
    write("wl,r\n450,1\n550,oops\n650,2\n", "b.csv")
    with pytest.raises(BadValue, match=r"b\.csv: 'oops' in line 3"):
        points(tmp_path)


@pytest.mark.parametrize("header", ["", "energy,mu\n"])
def test_files_on_different_grids_are_put_on_the_coarsest(header, tmp_path, write, points):
    grids = {"a": np.arange(7090, 7130, 0.5), "b": np.arange(7100.3, 7140, 2), "c": np.arange(7125, 7095, -1.0)}
    for slope, (label, grid) in enumerate(grids.items(), 1):
        write(header + "".join(f"{energy:.1f},{slope * (energy - 7000):.2f}\n" for energy in grid), f"{label}.csv")
    table = points(tmp_path)
    shared = np.arange(7100.3, 7125, 2)
    assert_allclose(np.array(table.dimensions, float), shared)
    assert_allclose(table.values, np.outer([1, 2, 3], shared - 7000))
    assert "13 dimensions of b.csv" in table.reading.notes[-1]
    write(header + "8000,1\n8001,3\n8002,2\n", "d.csv")
    with pytest.raises(UnreadableFile, match=r"d\.csv .* cannot be paired"):
        points(tmp_path)


def test_grids_of_one_step_that_are_shifted_lose_only_their_ends(tmp_path, write, points):
    for number, shift in enumerate(np.linspace(0, 0.9, 30)):
        write(
            "energy,mu\n" + "".join(f"{7100 + step + shift:.3f},{step + shift:.3f}\n" for step in range(20)),
            f"{number}.csv",
        )
    table = points(tmp_path)
    assert table.reading.d >= 18
    assert_allclose(table.values - (np.array(table.dimensions, float) - 7100), 0, atol=0.05)
