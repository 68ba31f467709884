"""Pairing, the scale check and the forms of a result, over HTTP."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from rasterio import Affine, MemoryFile

from tests.servers import PATIENCE
from tests.service.api.calls import WAIT, ok, query, refused, result, submit, upload

FINE, COARSE = np.arange(400, 1001, 2.0), np.arange(450, 951, 50.0)
PLACE = Affine(30, 0, 383_000, 0, -30, 5_824_000)


def spectra(x):
    return 0.3 + 0.2 * np.sin(np.outer([1, 2, 3, 4], x) / 300)


@pytest.fixture
def library(client, name):
    table = pd.DataFrame(spectra(FINE).T, pd.Index(FINE / 1000, name="Wavelength (um)"), ["oak", "=tar", "sand", "ice"])
    files = {"file": ("library.csv", table.to_csv())}
    ok(client.put(f"/v1/datasets/{name}/file", files=files, data={"layout": "columns"}, params=WAIT))
    return name


def cube(pixels):
    with MemoryFile() as file:
        with file.open("GTiff", 3, 2, len(COARSE), "EPSG:32633", PLACE, "float64") as image:
            image.write(pixels.T.reshape(-1, 2, 3))
            image.descriptions = [f"{x:g} nm" for x in COARSE]
        return file.read()


def test_a_query_is_resampled_and_says_so(client, library):
    vector, names = [0.6, 0, 0.4, 0] @ spectra(COARSE + 1), [f"{x + 1:g} nm" for x in COARSE]
    reply = ok(query(client, library, [vector, vector + 0.5], k=2, dimensions=names, reconstruct=True, max_rmse=0.01))
    good, bad = reply["results"]
    assert (good["labels"], good["status"], bad["status"]) == (["oak", "sand"], "optimal", "rejected")
    assert_allclose(good["fitted"], vector, atol=1e-4)
    assert bad["rmse"] == pytest.approx(bad["objective"] / np.sqrt(len(COARSE)))
    assert reply["dimensions"] == names
    assert [note.split()[0] for note in reply["notes"]] == ["Converted", "Resampled"]


def test_a_cube_comes_back_as_maps_and_as_a_wide_table(client, library):
    pixels = np.tile([0.3, 0.2, 0, 0] @ spectra(COARSE), (6, 1))
    pixels[1], pixels[2, ::2] = np.nan, 0.9
    job = ok(submit(client, library, cube(pixels), "simplex", "s.tif", PATIENCE, k=2, origin=True, max_rmse=0.01), 202)
    assert job["notes"][0] == "Converted the vectors' axis from nm to µm."
    assert job["statuses"] == {"optimal": 4, "no_data": 1, "rejected": 1}
    ok(client.delete(f"/v1/datasets/{library}"), 204)

    def download(**params):
        return client.get(f"/v1/jobs/{job['id']}/result", params=params)

    with MemoryFile(download(format="tif", shade_normalise=True).content) as file, file.open() as maps:
        assert (maps.crs.to_epsg(), maps.transform) == (32633, PLACE)
        assert maps.descriptions == ("oak", "=tar", "sand", "ice", "origin", "distance")
        values = maps.read()
    assert_allclose(values[:, 1, 2], [0.6, 0.4, 0, 0, 0.5, 0], atol=1e-6)
    assert np.isnan(values[:, 0, 1:]).all()
    seen = ok(client.get(f"/v1/jobs/{job['id']}/maps", params={"shade_normalise": True}))
    assert [each["name"] for each in seen["items"]] == [*job["bands"], "origin", "distance"]
    assert_allclose(np.array([each["values"] for each in seen["items"]], float), values, rtol=1e-6)
    with zipfile.ZipFile(io.BytesIO(download(format="envi").content)) as envi:
        assert b"383000, 5824000" in envi.read("maps.hdr")
        assert_allclose(np.frombuffer(envi.read("maps.img"), "<f4")[::6], [0.3, 0.2, 0, 0, 0.5, 0], atol=1e-6)
    table = pd.read_csv(io.BytesIO(download(wide=True).content))
    assert_allclose(table.loc[0, ["oak", "'=tar"]].astype(float), [0.3, 0.2])
    assert table.status.tolist()[:3] == ["optimal", "no_data", "rejected"]
    refused(download(format="npz", wide=True), 422, "invalid_option", "wide")
    refused(download(shade_normalise=True), 422, "invalid_option", "shade_normalise")


def test_a_large_cubes_maps_are_thinned(client, name):
    upload(client, name, np.eye(2))
    share = np.tile(np.linspace(0, 1, 700), (5, 1))
    job = ok(submit(client, name, np.dstack([share, 1 - share]), wait=PATIENCE, k=2), 202)
    seen = ok(client.get(f"/v1/jobs/{job['id']}/maps"))
    assert_allclose(seen["items"][0]["values"], share[:: seen["step"], :: seen["step"]], atol=1e-6)
    assert seen["step"] == 3


def test_a_batch_is_checked_for_scale_beyond_its_border(client, library):
    vectors = np.vstack([np.zeros((3000, len(FINE))), np.tile(1e4 * spectra(FINE), (10, 1))])
    refused(submit(client, library, vectors, k=1), 422, "scale_mismatch", "vectors with scale=0.0001")
    for family, form in (("simplex", {"scale": "0.0001"}), ("simplex", {"scale": "1"}), ("cone", {})):
        job = ok(submit(client, library, vectors, family, wait=PATIENCE, form=form, k=1), 202)
        assert job["status"] == "succeeded"
    assert "by position" in job["notes"][0]
    refused(client.get(f"/v1/jobs/{job['id']}/result?format=tif"), 422, "invalid_option", "image cube")
    ok(query(client, library, vectors[-1:], k=1))


def test_a_lone_surrogate_in_a_file_breaks_no_later_request(client, name):
    file = io.BytesIO()
    np.savez(file, points=np.eye(2), labels=["a\udc80", "b"], groups=["\ud800", "g"], dimensions=["x\udfff", "y"])
    files = {"file": ("points.npz", file.getvalue())}
    assert ok(client.post("/v1/preview", files=files))["labels"] == ["a\\udc80", "b"]
    ok(client.put(f"/v1/datasets/{name}/file", files=files, params=WAIT))
    [fit] = ok(query(client, name, [[1, 0]], k=1, reconstruct=True))["results"]
    assert (fit["labels"], fit["group_weights"]) == (["a\\udc80"], {"\\ud800": 1, "g": 0})
    assert ok(client.get(f"/v1/datasets/{name}/points"))["labels"][0] == "a\\udc80"


def test_an_integer_that_is_also_a_label_is_noted(client, name):
    upload(client, name, np.eye(3), labels=["2", "1", "0"])
    notes = [ok(query(client, name, [[1, 0, 0]], k=1, exclude=[point]))["notes"] for point in (0, 1, "0")]
    assert [len(each) for each in notes] == [1, 0, 0]
    assert "that of '2'" in json.dumps(notes[0])


def previewed(client, table):
    """The fields of a query, from a table of vectors in columns."""
    form = {"layout": "columns", "role": "vectors"}
    rows = ok(client.post("/v1/preview", files={"file": ("v.csv", table)}, data=form))
    return {"vectors": rows["values"], "dimensions": rows["dimensions"], "declared": rows["declared"]}


def test_a_previewed_vector_is_paired_as_its_batch_is(client, library):
    columns = {"fwhm": 80.0, "a": [0.6, 0, 0.4, 0] @ spectra(COARSE + 1)}
    table = pd.DataFrame(columns, pd.Index(COARSE + 1, name="Wavelength (nm)")).to_csv().encode()
    job = ok(submit(client, library, table, file_name="v.csv", wait=PATIENCE, form={"layout": "columns"}, k=2), 202)
    given = previewed(client, table)
    reply = ok(query(client, library, k=2, **given))
    assert reply["notes"] == job["notes"]
    assert any("band widths" in note for note in reply["notes"])
    assert_allclose(reply["results"][0]["weights"], result(client, job["id"])["weights"][0], rtol=1e-12)
    assert ok(client.post(f"/v1/datasets/{library}/select", json={"k": 2, **given}))["notes"] == job["notes"]


def test_any_of_a_previews_text_columns_may_name_the_dimensions(client, name):
    upload(client, name, [[1, 0, 0], [0, 0, 1]], dimensions=["fe", "cu", "zn"])
    given = previewed(client, "element,symbol,a\nzinc,zn,0.5\niron,fe,0.0\ncopper,cu,0.0\n")
    assert ok(query(client, name, family="cone", k=1, **given))["results"][0]["indices"] == [1]


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"declared": {"unit": "nm"}}, "invalid_option", "describes dimensions"),
        ({"dimensions": [500, 600], "declared": {"widths": [9]}}, "invalid_input", "one width"),
        (
            {"dimensions": [500, 600], "declared": {"columns": [[["a"], "b"]]}},
            "invalid_input",
            "must be text or a number",
        ),
    ],
)
def test_what_is_declared_must_suit_the_names(client, library, fields, code, words):
    refused(query(client, library, [[1, 2]], k=1, **fields), 422, code, words)
