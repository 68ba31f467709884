import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearspan import formats
from nearspan.errors import InvalidOption, LimitExceeded
from nearspan.formats import AmbiguousFile, BadValue, MissingValue, ReadLimits, UnreadableFile
from nearspan.formats.tables import delimited

NAN = np.nan
CLEAN = "name,b1,b2,b3\nquartz,0.125,1200.5,-3\ncafé,0.25,2400.25,4\nNA,0.5,1234567.75,5\n"
VALUES = [[0.125, 1200.5, -3], [0.25, 2400.25, 4], [0.5, 1234567.75, 5]]
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234567", "1.234.567").replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1234567", "1\u00a0234\u00a0567"),
    "thousands commas": CLEAN.replace("1234567.75", '"1,234,567.75"'),
    "pipes": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "Spectra, 2024\n\n" + CLEAN,
    "padded title": "Spectra,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-05-01\nRows,3\nGain,1.5\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "comments": "# made by hand\n# " + CLEAN,
    "units": f"{HEADER}\n,nm,nm,%\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-,-\n{BODY}",
    "groups above the header": ",visible,visible,infrared\n" + CLEAN,
    "joined": CLEAN.replace("NA,", f"{HEADER}\nNA,"),
    "long title": "Spectra of rock, of soil, of leaves, of water, and more\n" + CLEAN,
    "footer": CLEAN + "End of data\n",
    "footer among spaces": CLEAN.replace(",", " ") + "End of the data\n",
    "decimal commas among spaces": GERMAN.replace(";", " "),
    "comments with numbers": "# scan 12 5\n# 3 4 5\n" + CLEAN.replace(",", " "),
    "totals": CLEAN + "Total,0.875,1238168.5,6\n",
    "typographic minus": CLEAN.replace("-3", "\u22123"),
    "R's short header": CLEAN.removeprefix("name,"),
    "row numbers": "".join(f"{row or ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
    "ids": "".join(f"{row * 7 or 'sample_id'},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(form, write, points, vectors):
    for read in (points, vectors):
        table = read(write(AS_SAVED[form]))
        assert table.values.tolist() == VALUES
        assert (table.labels, table.dimensions) == (("quartz", "café", "NA"), ("b1", "b2", "b3"))


@pytest.mark.parametrize(
    ("text", "options", "values", "labels", "dimensions"),
    [
        ("3,1,2\n4,6,5\n", {}, [[3, 1, 2], [4, 6, 5]], None, None),
        ("1,2,3\n", {}, [[1, 2, 3]], None, None),
        ("1,0\n0,1\n", {}, [[1, 0], [0, 1]], None, None),
        ("a,3,1,2\nb,4,5,6\n", {}, [[3, 1, 2], [4, 5, 6]], ("a", "b"), None),
        ("soil,1,2,3\nsoil,4,5,6\n", {}, [[1, 2, 3], [4, 5, 6]], ("soil", "soil"), None),
        ("name,450,550,650\na,1,2,3\n", {}, [[1, 2, 3]], ("a",), ("450", "550", "650")),
        ("name;450,5;550,5\na;1,5;2\n", {}, [[1.5, 2]], ("a",), ("450.5", "550.5")),
        ("id,450,550\n7,1,2\n9,3,4\n", {}, [[1, 2], [3, 4]], ("7", "9"), ("450", "550")),
        ("name,x,y\nsample,1,2\nb,3,4\n", {}, [[1, 2], [3, 4]], ("sample", "b"), ("x", "y")),
        ("name,x\n101,1\n102,2\nA7,3\n", {}, [[1], [2], [3]], ("101", "102", "A7"), ("x",)),
        ("name,4,5\na,1,2\nname,4,5\nb,3,0\n", {}, [[1, 2], [3, 0]], ("a", "b"), ("4", "5")),
        ("Sample,x\n101,1\n105,2\n", {}, [[1], [2]], ("101", "105"), ("x",)),
        ("Wert\n1,5\n0,25\n", {}, [[1.5], [0.25]], None, ("Wert",)),
        ("1,5\n0,05\n", {}, [[1.5], [0.05]], None, None),
        (
            "# Beam: 13 ID\n# a b c d e\n#---\n# energy mu\n1 5\n2 6\n",
            {"layout": "columns"},
            [[5, 6]],
            ("mu",),
            ("1", "2"),
        ),
        ("name,x\n007,1\n", {}, [[1]], ("007",), ("x",)),
        (",0,1\n0,0.5,2\n1,3,4\n", {}, [[0.5, 2], [3, 4]], None, None),
        ("Index,x\n0.5,1\n0.25,2\n", {}, [[0.5, 1], [0.25, 2]], None, ("Index", "x")),
        ("date,x\n03.01.2020,1\n04.01.2020,2\n", {}, [[1], [2]], ("03.01.2020", "04.01.2020"), ("x",)),
        ('name,x\n"a\nb, ""c""",1\n5" tile,2\n', {}, [[1], [2]], ('a\nb, "c"', '5" tile'), ("x",)),
        ("wl,a,b\n400,1,2\n500,3,4\n", {"layout": "columns"}, [[1, 3], [2, 4]], ("a", "b"), ("400", "500")),
        ("t,u,a\nC,A,1\nC,G,2\n", {"layout": "columns"}, [[1, 2]], ("a",), ("C A", "C G")),
        ("x,y,z\n1,2,3\n4,5,6\n", {"ignore_columns": ["X,2"]}, [[2], [5]], None, ("y",)),
        ("x,y,z\n1,2,3\n4,5,6\n", {"ignore_columns": ["1, 2"]}, [[1], [4]], None, ("x",)),
        ("x\ty\n1.520\t4\n2.000\t50\n", {}, [[1.52, 4], [2, 50]], None, ("x", "y")),
        ('n  x\n"a  b"  1\n  "c" 2 \n', {}, [[1], [2]], ("a  b", "c"), ("x",)),
        ('n, x\n "a, b", "1"\n', {}, [[1]], ("a, b",), ("x",)),
        ("n,x,y,z\ng|1|a,1,2,3\ng|2|b,4,5,6\n", {}, [[1, 2, 3], [4, 5, 6]], ("g|1|a", "g|2|b"), ("x", "y", "z")),
        ("#,x\n1,5\n2,3\n", {}, [[5], [3]], ("1", "2"), ("x",)),
        ("# scan 12\n450 0,5\n440 0,25\n", {}, [[450, 0.5], [440, 0.25]], None, None),
        ("name;950;1\u00a0050\na;1,5;2\n", {}, [[1.5, 2]], ("a",), ("950", "1050")),
        ('name,950,"1,050"\na,1.5,2\n', {}, [[1.5, 2]], ("a",), ("950", "1050")),
        ("wl;a\n950;0,5\n1.050,5;2\n", {"layout": "columns"}, [[0.5, 2]], ("a",), ("950", "1050.5")),
        ("day,x\n4 Jan 2021,50%\n5 Jan 2021,25%\n", {}, [[0.5], [0.25]], ("4 Jan 2021", "5 Jan 2021"), ("x",)),
        ("n,x\na,1\n", {"label_column": "none"}, [[1]], None, ("x",)),
        ("1,2\n5,6\n7,8\n", {"skip_rows": 1}, [[5, 6], [7, 8]], None, None),
    ],
)
def test_what_the_file_settles(text, options, values, labels, dimensions, write, points):
    table = points(write(text), **options)
    assert (table.values.tolist(), table.labels, table.dimensions) == (values, labels, dimensions)


RISING = "".join(f"{400 + 10 * row},{row * 7 % 5}\n" for row in range(10))


@pytest.mark.parametrize(
    ("text", "options", "cure", "shape"),
    [
        ("450,550,650\n0.1,0.3,0.2\n", {}, {"has_header": True}, (1, 3)),
        ("450,550,650\n0.1,0.3,0.2\n", {}, {"has_header": False}, (2, 3)),
        ("650,550,450\n0.1,0.3,0.2\n", {}, {"has_header": True}, (1, 3)),
        ("450,550\n0.1,0.3\n", {}, {"has_header": True}, (1, 2)),
        ("0,1\n0.1,0.3\n", {}, {"has_header": True}, (1, 2)),
        ("Probe,450,550,650\na,1,3,2\n", {}, {"has_header": True}, (1, 3)),
        ("name,550,450,650\na,1,3,2\n", {}, {"has_header": True}, (1, 3)),
        ("1,9,2\n2,8,3\n3,1,1\n4,0,7\n", {}, {"label_column": 0}, (4, 2)),
        (RISING, {"layout": "columns"}, {"dimension_column": 0}, (1, 10)),
        (RISING, {"layout": "columns"}, {"dimension_column": "none"}, (2, 10)),
        ("wl,a\n500,1\n400,2\n600,3\n", {"layout": "columns"}, {"dimension_column": "wl"}, (1, 3)),
        ("Wavelength (nm),a\n" + RISING, {}, {"layout": "columns"}, (1, 10)),
        ("x;y\n1,234;5\n", {}, {"decimal_mark": "comma"}, (1, 2)),
        ("a,bdl,1\nb,2,3\n", {}, {"has_header": True}, (1, 2)),
        ("User,Ann\nx,y\n1,2\n", {}, {"skip_rows": 1}, (1, 2)),
        ("x;y\n1.234;5\n", {}, {"decimal_mark": "point"}, (1, 2)),
        ("type\tn\na\t1.520\nb\t560\n", {}, {"decimal_mark": "comma"}, (2, 1)),
        ("x,y\n1,bdl\n2,bdl\n3,0.5\n", {}, {"ignore_columns": ["y"]}, (3, 1)),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(text, options, cure, shape, write, points):
    with pytest.raises(AmbiguousFile, match=next(iter(cure))):
        points(write(text), **options)
    assert points(write(text), **options, **cure).values.shape == shape


def test_a_legacy_encoding_is_asked_about(write, points):
    path = write(CLEAN.encode("cp1252"))
    with pytest.raises(UnreadableFile, match="set encoding"):
        points(path)
    assert points(path, encoding="cp1252").labels[1] == "café"


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("", UnreadableFile, "is empty"),
        (HEADER, UnreadableFile, "no numbers"),
        ("name,450,550\n", UnreadableFile, "no rows"),
        (CLEAN[:-14], BadValue, "Line 4 has 2 fields where the table has 4"),
        (CLEAN.replace(",4\n", ",4,9\n"), BadValue, "Line 3 has 5 fields"),
        (CLEAN.replace(",0.25", ",inf"), BadValue, "line 3, column 'b1' is infinite"),
        (CLEAN.replace(",0.25", ",about 2"), BadValue, "'about 2' in line 3, column 'b1'"),
        ("name,BAND_1\na,1\nb,oops\nc,3\n", BadValue, "'oops'"),
        ("name,x,y\na,1,5%\nb,2,6\n", BadValue, "'5%'"),
        ("x;y\n0,5;1,5\n1.234;2,5\n", BadValue, "'1.234'"),
        (CLEAN.replace(",0.25", ","), MissingValue, "'café' in line 3, column 'b1'.*drop_missing"),
        (CLEAN.replace(",0.25", ",-1.23e34"), MissingValue, "line 3, column 'b1'"),
        (",-1.25,3000.5\n2.5,0.75,1\n-4,1200.25,6\n", MissingValue, "line 1, column 0"),
    ],
)
def test_bad_points_are_refused_by_place(text, error, words, write, points):
    with pytest.raises(error, match=f"table.csv: .*{words}"):
        points(write(text))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label_column": "nme"}, "Did you mean 'name'"),
        ({"ignore_columns": [9]}, "position from 0 to 3"),
        ({"dimension_column": "name"}, "unless layout is 'columns'"),
        ({"layout": "columns", "group_column": "name"}, "group_column does not apply"),
        ({"key": "a"}, "key does not apply"),
        ({"encoding": "base64"}, "unknown"),
    ],
)
def test_no_option_is_ignored(options, words, write, points):
    with pytest.raises(InvalidOption, match=words):
        points(write(CLEAN), **options)


def test_the_reading_says_what_was_used(write, points):
    table = points(write("Title\nid,kind,name,note,x\n7,rock,a,old,1\n8,soil,b,new,2\n"), group_column="kind")
    reading = table.reading
    assert (table.labels, table.groups) == (("a", "b"), ("rock", "soil"))
    assert (reading.n, reading.d, reading.label_column, reading.group_column) == (2, 1, "name", "kind")
    assert (reading.columns_left_out, reading.notes) == (["id", "note"], ["Passed over line 1, 'Title'."])


def test_drop_missing(write, points):
    path = write(CLEAN.replace("2400.25", "n/a"))
    rows, columns = points(path, drop_missing="points"), points(path, drop_missing="dimensions")
    assert (rows.labels, rows.values.tolist(), rows.reading.dropped_points) == (("quartz", "NA"), VALUES[::2], 1)
    assert (columns.dimensions, columns.values.tolist()) == (("b1", "b3"), [row[::2] for row in VALUES])
    with pytest.raises(MissingValue, match="Set drop_missing to 'dimensions'"):
        points(write("x,y\n1,\n2,\n"), drop_missing="points")


def test_a_bad_vector_keeps_its_place_and_has_no_data(write, vectors):
    table = vectors(write('x,y\n1,2\n3,inf\n4,oops\n5\n,\n6,\n"7",8\n9,10\n'))
    assert_array_equal(table.values, [[1, 2], *[[NAN, NAN]] * 4, [6, NAN], [7, 8], [9, 10]])
    assert table.reading.bad_vectors == 3
    assert "Vector 2 has no data: 'oops' in line 4" in table.reading.notes[1]


def test_a_title_does_not_shift_unlabelled_vectors(write, vectors):
    assert vectors(write("Title,,\n,,\n3,1,2\n")).values.tolist() == [[3, 1, 2]]
    assert_array_equal(vectors(write(",,\n3,1,2\n")).values, [[NAN] * 3, [3, 1, 2]])


def test_a_bad_vector_in_columns_spoils_only_itself(write, vectors):
    table = vectors(write("wl,a,b\n1,1,2\n2,x,4\n3,5,6\n"), layout="columns")
    assert_array_equal(table.values, [[NAN] * 3, [2, 4, 6]])


def test_vectors_that_are_all_bad_are_a_wrong_reading(write, vectors):
    with pytest.raises(BadValue, match="5€"):
        vectors(write("x,y\n1,5€\n2,6€\n"))


@pytest.mark.parametrize("rows", ['"a,1,2\nb,3,4\n', '"a,1,2\n"b,3,4\n', 'a,1,"2\nb,3,"4\n', 'a,1,"2'])
def test_a_quote_left_open_never_takes_in_the_rows_below(rows, write, vectors):
    with pytest.raises(BadValue, match="Line 3 opens a quote"):
        vectors(write("name,x,y\nc,5,6\n" + rows))


def test_whole_columns_of_percentages(write, vectors):
    table = vectors(write("name;x;y\na;1,5 %;2\nb;-50%;3\nc;0;4\nd;;5\n"))
    assert_array_equal(table.values, [[0.015, 2], [-0.5, 3], [0, 4], [NAN, 5]])
    assert "Divided the percentages in 'x' by 100." in table.reading.notes
    late = vectors(write("x,y\n" + "5%,2\n" * 40_000 + "5,2\n"))
    assert_array_equal(late.values[-2:], [[0.05, 2], [NAN, NAN]])


@pytest.mark.parametrize(
    "top",
    [
        "# scan 12 of foil\n#energy mu\n",
        "#S 1 ascan\n#L energy  mu\n",
        "% beamline 7\n% energy mu\n",
        "# energy mu\n# eV counts\n# ----------\n",
        "# energy (eV)   mu\n",
    ],
)
@pytest.mark.parametrize("separator", ["  ", "\t", ","])
def test_a_header_in_the_last_comment(top, separator, write, points):
    table = points(write(top + "7100,0.5\n7101,0.25\n7102,0.75\n".replace(",", separator)), layout="columns")
    assert (table.values.tolist(), table.labels) == ([[0.5, 0.25, 0.75]], ("mu",))
    assert (table.dimensions, table.dimensions.axis[:6]) == (("7100", "7101", "7102"), "energy")


@pytest.mark.parametrize(
    ("levels", "labels"),
    [("Price,Close,Close\nTicker,A,B", ("A", "B")), ("Price,Close,High\nTicker,A,B", ("Close A", "High B"))],
)
def test_a_header_of_several_levels(levels, labels, write, points):
    table = points(write(f"{levels}\nDate,,\n2021-01-04,1,2\n2021-01-05,3,4\n"), layout="columns")
    assert (table.values.tolist(), table.labels) == ([[1, 3], [2, 4]], labels)
    assert table.reading.dimension_columns == ["Date"]


def test_a_title_may_declare_the_fill_value(write, vectors):
    table = vectors(write("Missing data are indicated by -99.99 or -999.\n\nx,y\n-99.99,-45\n60,1\n"))
    assert_array_equal(table.values, [[NAN, -45], [60, 1]])


def test_an_envi_plot_file(write, points):
    columns = "Column 1: X Axis\nColumn 2: Red tile, old~~1\nColumn 3: 101##255,0,0\n"
    path = write(
        f"ENVI ASCII Plot File [Mon Jun 07 11:45:37 2021]\n{columns}  0.41  644.0  4\n  0.42   68.0  5\n", "a.txt"
    )
    table = points(path)
    assert (table.values.tolist(), table.labels) == ([[644, 68], [4, 5]], ("Red tile, old", "101"))
    assert (table.dimensions, table.dimensions.axis) == (("0.41", "0.42"), "wavelength")


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_long_dirty_file_reads_exactly_whole_and_in_chunks(separator, mark, write, vectors, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 20_000)
    expected = np.random.default_rng(0).normal(size=(8_000, 4))
    expected[::97, 2] = NAN
    labels = [f"v, {row}" if row != 6_000 else "two\nlines" for row in range(len(expected))]
    frame = pd.DataFrame(expected, labels, list("abcd")).astype(object)
    frame = frame.map(lambda value: "" if np.isnan(value) else repr(value).replace(".", mark))
    frame.iloc[3_000, 1], frame.iloc[7_000, 3] = "oops", "-inf"
    expected[[3_000, 7_000]] = NAN
    text = frame.to_csv(sep=separator).replace('\n"v, 5000"', '\n\n"v, 5000"') + "The end\n"
    parsed, parse = [], delimited._clean_block
    monkeypatch.setattr(delimited, "_clean_block", lambda *given: parsed.append(parse(*given)) or parsed[-1])

    whole = vectors(write(text))
    chunks = list(formats.stream_vectors(formats.local_source(write(text)), rows=3_000))

    assert 0 < parsed.count(None) < len(parsed) / 2
    assert_array_equal(whole.values, expected)
    assert_array_equal(np.concatenate([chunk.values for chunk in chunks]), expected)
    assert list(whole.labels) == labels == [label for chunk in chunks for label in chunk.labels]
    assert [chunk.reading.n for chunk in chunks] == [3_000, 6_000, 8_000]
    assert 0.3 < chunks[0].done < chunks[1].done < chunks[2].done == 1
    assert chunks[-1].reading == whole.reading
    assert "'oops' in line 3002" in "".join(whole.reading.notes)


@pytest.mark.parametrize("row", ['"a {0}"   {0}  2 ', ' "a {0}", {0}, 2', '"a {0}" {0} 2'])
def test_padding_means_the_same_all_through_a_long_file(row, write, vectors):
    table = vectors(write("\n".join(map(row.format, range(20_000)))), has_header=False)
    assert table.labels == tuple(f"a {number}" for number in range(20_000))
    assert table.values.tolist() == [[number, 2] for number in range(20_000)]


def test_limits(write, points):
    for limits in (ReadLimits(max_rows=2), ReadLimits(max_columns=2), ReadLimits(max_unpacked_bytes=20)):
        with pytest.raises(LimitExceeded):
            points(write(CLEAN), limits)
    assert points(write(CLEAN), ReadLimits(1_000, 3, 3)).values.shape == (3, 3)


def test_targets_come_out_of_the_points_table(write):
    source = formats.local_source(write("x,class,z\n5,1,2\n3,,4\n4,0,\n"))
    points, targets = formats.read_points_and_targets(source, formats.ReadOptions(drop_missing="dimensions"), ["class"])
    assert (points.labels, points.values.tolist(), points.kept.tolist()) == (("x", "z"), [[5, 3], [2, 4]], [0, 1])
    assert_array_equal(targets.values, [[1, NAN, 0]])
    with pytest.raises(InvalidOption, match="Name one of 'x', 'z'"):
        formats.read_points_and_targets(source, formats.ReadOptions(drop_missing="dimensions"), ["y"])


@pytest.mark.parametrize(
    "text",
    [
        "Record=90: Sand 12 3 dry\n0.25\n0.5\n",
        "Sample 1\n0.25\n0.5\nEnd of data\n",
        "Date: 1 2 3\n\n0.25\n0.5\n",
        "Title of the file\n\nmu\n0,25\n0,5\n",
        "Sample 1\n0,25\n0,5\n",
    ],
)
def test_one_column_below_titles(write, points, text):
    assert points(write(text)).values.tolist() == [[0.25], [0.5]]


@pytest.mark.parametrize("text", ["Scans:,5\nTime:,100\na,0.25\nb,0.5\n", "Scans: 5\na 0.25\nb 0.5\n"])
def test_settings_above_a_table_are_no_rows(write, points, text):
    assert points(write(text)).labels == ("a", "b")
    assert points(write("a: 1 2\nb: 3 1\nc: 2 0\n")).labels == ("a:", "b:", "c:")


def test_ids_as_a_header(write, points):
    rows = "0.25,0.31,0.55\n0.77,0.12,0.34\n"
    with pytest.raises(AmbiguousFile, match="has_header"):
        points(write("1007,1001,1003\n" + rows), layout="columns")
    read = points(write("Date,7203,6758\n2024-01-04,2635,13010\n2024-01-05,2701,13100\n"), layout="columns")
    assert (read.labels, read.reading.d) == (("7203", "6758"), 2)


@pytest.mark.parametrize("above", ["Title of the file\nProbe 450 550 650\n", "name b1 b2 b3\ncentre 450 550 650\n"])
def test_wavelengths_below_words_are_a_question(write, points, above):
    path = write(above + "a 0.25 0.31 0.55\nb 0.77 0.12 0.34\n")
    with pytest.raises(AmbiguousFile, match="skip_rows to 1"):
        points(path)
    assert points(path, has_header=True, skip_rows=1).dimensions == ("450", "550", "650")
    assert len(points(path, has_header=True).values) == 3


def test_a_row_of_widths_is_no_point(write, points):
    assert points(write("name,450,550,650\nfwhm,10,10,12\na,1,2,0\nb,2,1,3\n")).labels == ("a", "b")


def test_a_comma_after_a_space_is_a_question(write, points):
    path = write("sand 6,5\nclay 2,25\n")
    with pytest.raises(AmbiguousFile, match="delimiter"):
        points(path)
    assert points(path, delimiter="space").values.tolist() == [[6.5], [2.25]]
    assert points(write("Band 1,5\nBand 2,25\n")).values.tolist() == [[5], [25]]


@pytest.mark.parametrize(("first", "second"), [("a,b,c", "c,b,a"), ("450,550,650", "460,560,660")])
def test_a_second_table_is_not_read_under_the_first_header(write, vectors, first, second):
    rows = "u,0.5,0.1,0.3\nv,0.2,0.7,0.1\n"
    with pytest.raises(BadValue, match="Line 4 starts another table"):
        vectors(write(f"name,{first}\n{rows}name,{second}\n{rows}"))


def test_a_row_with_no_values_keeps_its_place_at_either_end(write, vectors):
    assert_array_equal(vectors(write("name x\na 0.5\nb NA\n")).values, [[0.5], [NAN]])
    assert_array_equal(vectors(write("# made today\nx\nNA\n0.5\n")).values, [[NAN], [0.5]])


@pytest.mark.parametrize("text", ["# made on 3 May, by hand\nname,450,550\na,3,2\nb,1,4\n", " 450 550\na 3 2\n"])
def test_two_wavelengths_as_a_header(write, vectors, text):
    read = vectors(write(text))
    assert (read.dimensions, read.values[0].tolist()) == (("450", "550"), [3, 2])
