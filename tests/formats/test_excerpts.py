"""What helps a user through a file that is refused: its first rows, and questions that lead to the right reading."""

import numpy as np
import openpyxl
import pytest
import scipy.io

from nearspan.formats import AmbiguousFile, ReadLimits, ReadOptions, local_source
from nearspan.formats.excerpts import excerpts


def shown(path, limits=None, **options):
    found = excerpts(local_source(path), ReadOptions(**options), limits or ReadLimits())
    return [(each.key, each.shape, each.rows) for each in found]


def test_text_is_shown_line_by_line(write):
    path = write("é;b\r\n1,5;2\r\n".encode("cp1252") + b"9" * 1000 + b"\n1\n" * 20)
    [(_, _, rows)] = shown(path, encoding="cp1252")
    assert (rows[:3], len(rows)) == ([["é;b"], ["1,5;2"], ["9" * 200]], 8)
    assert shown(path) == shown(path, ReadLimits(max_unpacked_bytes=10), encoding="cp1252") == []


def test_sheets_and_arrays_are_shown_by_name(tmp_path, write):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    book.create_sheet("data")["B2"] = 0.25
    book.save(tmp_path / "book.xlsx")
    assert shown(tmp_path / "book.xlsx") == [("Sheet", [1, 1], [["notes"]]), ("data", [2, 2], [["", ""], ["", "0.25"]])]

    table = np.arange(600.0).reshape(20, 30)
    corner = [[str(30 * row + column) for column in range(10)] for row in range(8)]
    np.save(tmp_path / "table.npy", np.asfortranarray(table))
    assert shown(tmp_path / "table.npy") == [(None, [20, 30], corner)]
    scipy.io.savemat(tmp_path / "two.mat", {"a": np.eye(2), "b": table})
    assert [key for key, *_ in shown(tmp_path / "two.mat")] == ["a", "b"]
    assert shown(tmp_path / "two.mat", key="b") == [("b", [20, 30], corner)]
    assert shown(write(b"PK\x03\x04 and no more", "broken.xlsx")) == []


def test_an_array_with_wavelengths_widths_and_band_numbers_is_asked_about_each(tmp_path, points):
    spectra, path = np.random.default_rng(0).random((40, 5)), tmp_path / "library.npy"
    np.save(path, np.column_stack([np.linspace(0.4, 2.5, 40), np.full(40, 0.01), np.arange(1, 41), spectra]))
    options = {}
    for cure, given in [
        ("layout to 'columns'", {"layout": "columns"}),
        ("dimension_column to 0", {"dimension_column": 0}),
        ("ignore_columns to 1,2 if so, or else to 2", {"ignore_columns": ["1,2"]}),
    ]:
        with pytest.raises(AmbiguousFile, match=cure):
            points(path, **options)
        options |= given
    np.testing.assert_array_equal(points(path, **options).values, spectra.T)
    assert points(path, layout="rows").values.shape == (40, 8)
