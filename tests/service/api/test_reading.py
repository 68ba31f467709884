"""The reading options, through uploads, previews and batches."""

import io

import numpy as np
import pytest

from tests.servers import PATIENCE
from tests.service.api.calls import WAIT, job, ok, refused, result, submit

SPECTRA = {"soil": (0.1, 0.3, 0.4), "leaf": (0.05, 0.5, 0.2), "snow": (0.9, 0.8, 0.6)}


def spectrum(values):
    return f"wavelength,r\n450,{values[0]}\n550,{values[1]}\n650,{values[2]}\n".encode()


def files(*fields):
    return [(field, (f"{label}.txt", spectrum(SPECTRA[label]))) for field, label in zip(fields, SPECTRA, strict=True)]


@pytest.mark.parametrize("others", ["file", "more_files"])
def test_several_files_are_a_set_of_points_or_vectors(others, client, name):
    parts = files("file", others, others)
    assert ok(client.post("/v1/preview", files=parts))["labels"] == list(SPECTRA)
    made = ok(client.put(f"/v1/datasets/{name}/file", files=parts, params=WAIT))
    assert (made["n"], made["d"], made["reading"]["format"]) == (3, 3, "folder")
    form = {"family": "simplex", "options": '{"k": 1}'}
    id = ok(client.post(f"/v1/datasets/{name}/batches", files=parts[::-1], data=form), 202)["id"]
    arrays = result(client, id)
    assert arrays["labels"][:, 0].tolist() == arrays["vector_labels"].tolist()
    assert sorted(arrays["vector_labels"]) == sorted(SPECTRA)
    refused(client.post("/v1/preview", files=files("file", others, "envi_header")), 422, "invalid_input", "single file")


def test_a_batch_takes_a_scale_a_fill_value_and_a_long_table(client, name):
    ok(client.put(f"/v1/datasets/{name}/file", files=files("file", "file", "file"), params=WAIT))
    long = b"id,wavelength,r\np,450,750\np,550,4000\np,650,3000\nq,450,-1\nq,550,-1\nq,650,-1\n"
    refused(submit(client, name, long, file_name="v.csv", k=2), 422, "ambiguous_file", "'long'")
    form = {"layout": "long", "scale": "1e-4", "no_data": "-1"}
    id = ok(submit(client, name, long, file_name="v.csv", form=form, k=2), 202)["id"]
    assert job(client, id, PATIENCE)["reading"]["scale"] == 1e-4
    arrays = result(client, id)
    assert (sorted(arrays["labels"][0]), arrays["status"].tolist()) == (["leaf", "soil"], ["optimal", "no_data"])
    np.testing.assert_allclose(arrays["weights"][0], 0.5)


def test_a_geotiff_comes_with_the_header_beside_it(client, test_data):
    parts = {"file": "hysu_All.tif", "envi_header": "hysu_All.hdr"}
    parts = {field: (file, (test_data / "files" / file).read_bytes()) for field, file in parts.items()}
    seen = ok(client.post("/v1/preview", files=parts, data={"role": "vectors", "sample": 1}))
    assert (seen["reading"]["n"], seen["dimensions"][0]) == (42 * 24, "0.4174")
    assert max(seen["values"][0]) < 1


def test_a_dataset_keeps_its_unit_and_widths_through_a_download(client, name):
    header = """ENVI
file type = ENVI Spectral Library
samples = 3
lines = 3
bands = 1
data type = 5
byte order = 0
spectra names = {soil, leaf, snow}
wavelength units = Micrometers
wavelength = {0.45, 0.55, 0.65}
fwhm = {0.01, 0.01, 0.02}
"""
    parts = {"file": ("a.sli", np.array([*SPECTRA.values()]).tobytes()), "envi_header": ("a.hdr", header.encode())}
    made = ok(client.put(f"/v1/datasets/{name}/file", files=parts, params=WAIT))
    file = client.get(f"/v1/datasets/{name}/points", params={"format": "npz"}).content
    arrays = np.load(io.BytesIO(file))
    assert (arrays["dimension_unit"].item(), arrays["dimension_widths"].tolist()) == ("Micrometers", [0.01, 0.01, 0.02])
    again = ok(client.put(f"/v1/datasets/{name}2/file", files={"file": ("a.npz", file)}, params=WAIT))
    assert again["version"] == made["version"]
    sent = submit(client, f"{name}2", spectrum(SPECTRA["leaf"]), file_name="v.csv", form={"layout": "columns"}, k=1)
    assert result(client, ok(sent, 202)["id"])["labels"].tolist() == [["leaf"]]
