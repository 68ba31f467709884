"""No column is lost and none invented: axes, ids, categories and long tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearspan import formats
from nearspan.errors import InvalidOption
from nearspan.formats import AmbiguousFile, BadValue, MissingValue, ReadOptions

NAN = np.nan
A, B = [0.5, 0.1, 0.9, 0.3, 0.7, 0.2], [2.5, 1.5, 3.5, 0.5, 4.5, 1.25]
WAVELENGTHS, COUNT, YEARS = [450, 550, 650, 750, 850, 1050], [1, 2, 3, 4, 5, 6], [*range(2001, 2007)]
NAMES, REPEATS = list("uvwxyz"), [1, 0, 0, 1, 1, 0]


@pytest.fixture(params=["csv", "parquet", "xlsx"])
def table(request, tmp_path):
    def table(columns):
        path = tmp_path / f"table.{request.param}"
        getattr(pd.DataFrame(columns), f"to_{request.param.replace('xlsx', 'excel')}")(path, index=False)
        return path

    return table


def regression(path, family="subspace", **options):
    return formats.read_points_and_targets(formats.local_source(path), ReadOptions(**options), ["y"], family)[0]


@pytest.mark.parametrize(
    ("columns", "axis"),
    [
        ({"Band": COUNT, "Wavelength": WAVELENGTHS, "a": A, "b": B}, "Wavelength"),
        ({"a": A, "b": B, "wavelength_nm": WAVELENGTHS}, "wavelength_nm"),
        ({"a": A, "Energy (eV)": WAVELENGTHS, "b": B, "channel": COUNT}, "Energy (eV)"),
        ({"name": NAMES, "wl": WAVELENGTHS, "a": A, "b": B}, "wl"),
        ({"Pixel": COUNT, "wl": WAVELENGTHS, "a": A, "wl.1": WAVELENGTHS, "b": B}, "wl"),
        ({"Channel": COUNT, "E (keV)": WAVELENGTHS, "a": A, "b": B}, "E (keV)"),
        ({"Band": COUNT, "WavelengthNm": WAVELENGTHS, "a": A, "b": B}, "WavelengthNm"),
        ({"a": A, "b": B, "Band": WAVELENGTHS}, None),
    ],
)
def test_an_axis_is_no_point_wherever_it_stands(columns, axis, table, points):
    read = points(table(columns), layout="columns")
    assert (read.labels, read.values.tolist()) == (("a", "b"), [A, B])
    assert (read.dimensions, read.dimensions.axis) == (tuple(map(str, WAVELENGTHS)), axis)


def test_a_pandas_index_may_be_the_axis(tmp_path, points):
    pd.DataFrame({"a": A}, pd.Index(WAVELENGTHS, name="wavelength")).to_parquet(tmp_path / "a.parquet")
    assert points(tmp_path / "a.parquet", layout="columns").dimensions.axis == "wavelength"


def test_wavelengths_under_any_name_beside_band_numbers_are_asked_about(table, points):
    path = table({"Band": range(1, 13), "Lage": range(400, 520, 10), "a": A + B})
    with pytest.raises(AmbiguousFile, match=r"'Lage'.*dimension_column"):
        points(path, layout="columns")
    assert points(path, layout="columns", dimension_column="Lage").labels == ("a",)
    assert points(path, layout="columns", dimension_column="Band").labels == ("Lage", "a")


@pytest.mark.parametrize("ids", [YEARS, [7, 3, 9, 4, 12, 5]])
def test_a_first_column_that_could_be_ids_is_asked_about(ids, table, points):
    path = table({"tree": ids, "b1": A, "b2": B, "b3": A})
    with pytest.raises(AmbiguousFile, match="label_column"):
        points(path)
    assert points(path, label_column="tree").dimensions == ("b1", "b2", "b3")


def test_a_column_of_widths_goes_with_the_axis(table, points):
    read = points(table({"wavelength": WAVELENGTHS, "FWHM": B, "a": A}), layout="columns")
    assert (read.labels, read.dimensions.widths) == (("a",), tuple(B))


def test_several_text_columns_are_offered_as_names(table, points):
    read = points(table({"type": NAMES, "a": A, "note": ["ok", "old"] * 3}), layout="columns")
    assert (read.dimensions[0], read.dimensions.columns) == ("u ok", (tuple(NAMES), ("ok", "old") * 3))
    assert points(table({"a": A, "note": ["ok"] * 6}), layout="columns").dimensions is None


@pytest.mark.parametrize(
    ("name", "values", "is_predictor"),
    [
        ("group", REPEATS, True),
        ("class", REPEATS, True),
        ("ID", B, True),
        ("name", B, True),
        ("energy", B, True),
        ("Year", [2001, 2003, 2002, 2001, 2005, 2004], True),
        ("ID", [7, 3, 9, 4, 12, 5], False),
        ("plot", COUNT, False),
    ],
)
def test_a_name_alone_drops_no_predictor(name, values, is_predictor, table):
    assert regression(table({"a": A, name: values, "y": B})).labels == ("a", name)[: 1 + is_predictor]


@pytest.mark.parametrize(("name", "values"), [("Year", YEARS), ("energy", YEARS), ("ID", REPEATS)])
def test_a_column_that_could_be_either_is_asked_about(name, values, table):
    path = table({"who": NAMES, "a": A, name: values, "y": B})
    with pytest.raises(AmbiguousFile, match=f"'{name}'.*dimension_column"):
        regression(path)
    assert regression(path, dimension_column=name).labels == ("a",)
    assert regression(path, dimension_column="none").labels == ("a", name)


def test_band_numbers_do_not_stand_in_for_wavelengths_out_of_order(table, points):
    with pytest.raises(AmbiguousFile, match=r"'wl'.*dimension_column"):
        points(table({"band": COUNT, "wl": [650, 450, 550, 950, 750, 850], "a": A}), layout="columns")


def test_spectra_with_an_axis_each_are_not_put_on_the_first(table, points):
    with pytest.raises(AmbiguousFile, match="different axes"):
        points(table({"wl": WAVELENGTHS, "a": A, "wl.1": YEARS, "b": B}), layout="columns")


@pytest.mark.parametrize("bands", [("450", "550", "650"), ("X450", "X550", "X650"), ("Band 1", "Band 2", "Band 3")])
def test_numbers_beside_bands_are_no_coordinates(bands, table, points, vectors):
    spectra = dict(zip(bands, (A, B, A), strict=True))
    read = points(table({"tree": YEARS, **spectra, "visit": REPEATS}), has_header=True)
    assert (read.labels[0], read.dimensions, read.reading.columns_left_out) == ("2001", bands, ["visit"])
    path = table({"name": NAMES, "latitude": B, **spectra})
    with pytest.raises(AmbiguousFile, match=r"'latitude'.*ignore_columns"):
        points(path)
    assert points(path, ignore_columns=["latitude"]).dimensions == bands


def test_an_axis_among_rows_is_asked_about(table, points):
    with pytest.raises(AmbiguousFile, match=r"'wavelength'.*layout"):
        points(table({"name": NAMES, "a": A, "b": B, "c": A, "wavelength": WAVELENGTHS}))


def test_categories_are_coded_as_r_does(table):
    path = table(
        {
            "who": NAMES,
            "smoker": [*map(bool, REPEATS)],
            "a": A,
            "side": ["W", "e", "W", "North", "e", "W"],
            "day": ["2024-01-02"] * 3 + ["2024-01-03"] * 3,
            "y": B,
        }
    )
    read = regression(path)
    assert read.labels == ("smoker", "a", "side=North", "side=W")
    assert read.values.tolist() == [REPEATS, A, [0, 0, 0, 1, 0, 0], [1, 0, 1, 0, 0, 1]]
    assert read.reading.dimension_columns == ["who", "day"]
    assert regression(path, "cone", categories=True).labels == read.labels
    for plain in (regression(path, "cone"), regression(path, categories=False)):
        assert plain.labels == ("a",)
        assert "'smoker', 'side' too" in plain.reading.notes[-1]
    with pytest.raises(InvalidOption, match="categories does not apply"):
        regression(path, layout="rows", categories=True)


def test_levels_are_counted_through_the_whole_file(write):
    rows = [f"{row % 7 / 2},{'pq'[row % 2] if row < 900 else row % 30}x,{'uv'[row % 2]},1" for row in range(1000)]
    read = regression(write("\n".join(["a,many,few,y", *rows, "1,px,w,1"])))
    assert (read.labels, read.reading.dimension_columns) == (("a", "few=v", "few=w"), ["many"])


def test_a_missing_level_is_a_missing_value(write):
    path = write("a,side,y\n2,W,1\n1,NA,2\n4,E,3\n3,W,5\n")
    with pytest.raises(MissingValue, match="'side=W' in line 3"):
        regression(path)
    assert regression(path, drop_missing="dimensions").values.tolist() == [[2, 4, 3], [1, 0, 1]]


ITEMS, PLACES = ["p"] * 3 + ["q"] * 3, [450, 550, 650] * 2
DAYS = ["2024-01-02", "2024-01-03", "2024-01-04"] * 2


@pytest.mark.parametrize(
    ("columns", "dimensions"),
    [
        ({"sample": ITEMS, "wavelength": PLACES, "reflectance": A}, PLACES),
        ({"value": A, "wavelength": PLACES, "variable": ITEMS}, PLACES),
        ({"who": ITEMS, "x": PLACES, "y": A}, PLACES),
        ({"Date": DAYS, "Ticker": ITEMS, "Close": A}, DAYS),
        ({"Type": NAMES[:3] * 2, "Sample": ITEMS, "Count": A}, NAMES),
        ({"sample": ITEMS, "unit": ["nm"] * 6, "wavelength": PLACES, "r": A}, PLACES),
    ],
)
def test_a_long_table_is_asked_about_and_then_read(columns, dimensions, table, points):
    path = table(columns)
    for layout in (None, "columns"):
        with pytest.raises(AmbiguousFile, match="layout to 'long'"):
            points(path, layout=layout)
    read = points(path, layout="long")
    assert (read.labels, read.values.tolist()) == (("p", "q"), [A[:3], A[3:]])
    assert read.dimensions == tuple(map(str, dimensions[:3]))


@pytest.mark.parametrize("layout", [None, "columns"])
def test_a_long_table_whose_first_rows_show_one_item(layout, write, points):
    path = write("id,wl,r\n" + "".join(f"{item},{350 + band},0.5\n" for item in (7, 8) for band in range(900)))
    with pytest.raises(AmbiguousFile, match="'long'"):
        points(path, layout=layout)
    assert points(path, layout="long").values.shape == (2, 900)


def test_gaps_groups_and_repeats_in_a_long_table(write, points, vectors):
    text = "who,kind,what,n\np,g,u,1\nq,h,v,2\nq,h,u,3\n"
    options = {"layout": "long", "group_column": "kind"}
    read = vectors(write(text), **options, no_data=0)
    assert_array_equal(read.values, [[1, NAN], [3, 2]])
    assert (read.groups, read.dimensions) == (("g", "h"), ("u", "v"))
    with pytest.raises(MissingValue, match="of 'p' in dimension 'v'"):
        points(write(text), **options)
    with pytest.raises(BadValue, match="Lines 3 and 5 both give 'q' a value for 'v'"):
        vectors(write(text + "q,h,v,9\n"), **options)


CASES = "case,a,b,y\nu,1,2,3\nv,2,5,1\nw,3,2,2\n"


@pytest.mark.parametrize(
    "text",
    [
        CASES + "Total,6,9,2\n",
        CASES + "All,6,9,6\n",
        CASES + ",6,9,6\n",
        CASES + "Mean,2,3,2\nSD,1,1.73,1\n",
        CASES.replace("\nu", "\nTotal,6,9,6\nu"),
    ],
)
def test_rows_that_sum_up_are_no_cases(write, text):
    read = regression(write(text))
    assert_array_equal(read.values, [[1, 2, 3], [2, 5, 2]])
    assert read.dimensions == ("u", "v", "w")


def test_a_total_that_does_not_add_up(write, points, vectors):
    stale = write(CASES + "Total,16,19,16\n")
    for read in (regression, points, vectors):
        with pytest.raises(AmbiguousFile, match="'Total' in line 5"):
            read(stale)
    assert vectors(write(CASES + "Mean,2,3,2\n")).labels[-1] == "Mean"  # its fit changes no other
    assert points(write(CASES + "Total,2.5,1,4\n")).labels[-1] == "Total"  # a company
    assert points(write(CASES + "Mean,9,1,4\n")).labels[-1] == "Mean"


def test_a_column_of_totals_is_no_coordinate(table, points):
    path = table({"name": NAMES, "a": A, "b": B, "Total": np.add(A, B)})
    assert points(path).dimensions == points(path, layout="columns").labels == ("a", "b")
    assert points(table({"name": NAMES, "a": A, "b": B, "Total": A})).dimensions == ("a", "b", "Total")


@pytest.mark.parametrize("name", ["PLOTID", "Sample No", "sample_number", "subjid", "row", "Date"])
def test_ids_under_their_usual_names(table, points, name):
    assert points(table({"b1": A, "b2": B, "b3": A, name: [7, 3, 9, 4, 5, 1]})).dimensions == ("b1", "b2", "b3")


@pytest.mark.parametrize(("name", "axis"), [("Wellenlänge", [*range(400, 520, 10)]), ("case", [*range(1, 13)])])
def test_an_axis_of_any_name_is_a_question(table, points, name, axis):
    path = table({"a": A + B, "b": B + A, name: axis})
    with pytest.raises(AmbiguousFile, match="dimension_column"):
        points(path, layout="columns")
    assert points(path, layout="columns", dimension_column=name).labels == ("a", "b")
    assert points(path, layout="columns", dimension_column="none").labels == ("a", "b", name)


def test_widths_stand_only_beside_an_axis(table, points):
    read = points(table({"Center (nm)": WAVELENGTHS, "Width (nm)": [10] * 6, "a": A}), layout="columns")
    assert (read.labels, read.dimensions.widths) == (("a",), (10,) * 6)
    path = table({"who": NAMES, "bandwidth": A, "width": B, "y": B})
    assert regression(path, dimension_column="who").labels == ("bandwidth", "width")
    with pytest.raises(AmbiguousFile, match="bad bands"):
        points(table({"wavelength": WAVELENGTHS, "bbl": REPEATS, "a": A}), layout="columns")


def test_a_predictor_with_units_is_not_lost(table):
    with pytest.raises(AmbiguousFile, match="'mass' holds numbers with units"):
        regression(table({"a": A, "mass": [f"{x} kg" for x in B], "y": B}))


@pytest.mark.parametrize("layout", [None, "columns"])
@pytest.mark.parametrize("d", [96, 400, 700])
def test_a_long_table_of_long_items(write, vectors, layout, d):
    path = write("sample,gene,tpm\n" + "".join(f"s{row // d},g{row % d},{row}.5\n" for row in range(3 * d)))
    with pytest.raises(AmbiguousFile, match="looks long"):
        vectors(path, layout=layout)
    assert vectors(path, layout="long").values.shape == (3, d)


def test_long_counts_without_their_zeros(write, vectors):
    path = write("sample,type,n\na,x,1\na,y,4\nb,x,3\n")
    with pytest.raises(AmbiguousFile, match="no_data=none"):
        vectors(path, layout="long")
    assert_array_equal(vectors(path, layout="long", no_data="none").values, [[1, 4], [3, 0]])
    assert_array_equal(vectors(path, layout="long", no_data=0).values, [[1, 4], [3, NAN]])


@pytest.mark.parametrize(("right", "wrong"), [("alpha", "alpah"), ("alpha", "Alpha"), ("green", "gren")])
def test_a_name_misspelt_in_a_long_table(write, vectors, right, wrong):
    text = "item,band,x\nalpha,green,.1\nalpha,red,.4\nbeta,green,.3\nbeta,red,.2\n"
    with pytest.raises(AmbiguousFile, match="has just the rows that"):
        vectors(write(text.replace(right, wrong, 1)), layout="long")


def test_a_stray_name_in_a_long_table(write, vectors):
    text = "item,band,x\n" + "".join(f"{item},{band},0.5\n" for item in ("soil", "leaf") for band in "wxyz")
    with pytest.raises(AmbiguousFile, match="'earth' has just the rows that 'soil' lacks"):
        vectors(write(text.replace("soil", "earth", 1)), layout="long")


def test_a_mean_below_an_axis(write, points):
    read = points(write("wavelength,a,b\n450,1,2\n550,2,5\n650,3,2\nAverage,2,3\n"), layout="columns")
    assert (read.dimensions, read.values.tolist()) == (("450", "550", "650"), [[1, 2, 3], [2, 5, 2]])


def test_an_array_of_wavelengths_names_the_dimensions(tmp_path, points):
    np.savez(tmp_path / "a.npz", spectra=[A, B], wavelengths=WAVELENGTHS[::-1])
    dimensions = points(tmp_path / "a.npz").dimensions
    assert (dimensions[0], dimensions.axis) == ("1050", "wavelengths")
    assert points(tmp_path / "a.npz", dimension_column="none").dimensions is None
