import pytest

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
