"""Requests and checks that many service tests make."""

import io
import json
import socket

import numpy as np

from tests.servers import PATIENCE

WAIT = {"wait": PATIENCE}
HOPELESS = {"k": 8, "time_limit": None}  # on `hopeless_points`, as a subspace query, this never ends


def hopeless_points():
    return np.random.default_rng(0).normal(size=(2000, 20))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def announce(api, line, length, *headers):
    """A connection on which a request's head has been sent, and none of its body."""
    connection = socket.create_connection(("127.0.0.1", api.port), timeout=120)
    head = [f"{line} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *headers, "", ""]
    connection.sendall("\r\n".join(head).encode())
    return connection


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json() if reply.content else None


def refused(reply, status, code, *words):
    """The reply is this error, and its message has all these words."""
    body = ok(reply, status)
    assert set(body) == {"code", "message"}
    assert body["code"] == code, body
    for word in words:
        assert word in body["message"]


def upload(client, name, points, replace=False, wait=PATIENCE, **names):
    body = {"points": np.asarray(points).tolist(), **names}
    dataset = ok(client.put(f"/v1/datasets/{name}", json=body, params={"replace": replace, "wait": wait}))
    assert wait == 0 or dataset["job"]["status"] == "succeeded", dataset
    return dataset


def query(client, name, vectors, family="simplex", **options):
    return client.post(f"/v1/datasets/{name}/query/{family}", json={"vectors": np.asarray(vectors).tolist(), **options})


def submit(client, name, content, family="simplex", file_name="vectors.npy", wait=0, form=None, **options):
    return client.post(
        f"/v1/datasets/{name}/batches",
        files={"file": (file_name, content if isinstance(content, bytes) else npy(content))},
        data={"family": family, "options": json.dumps(options), **(form or {})},
        params={"wait": wait},
    )


def job(client, id, wait=0):
    return ok(client.get(f"/v1/jobs/{id}", params={"wait": wait}))


def result(client, id):
    reply = client.get(f"/v1/jobs/{id}/result", params={"format": "npz", **WAIT})
    assert reply.status_code == 200, reply.text
    return np.load(io.BytesIO(reply.content))


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return next(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"{name} "))


def assert_same(results, fits):
    """A reply's results are the library's fits without their padding."""
    assert len(results) == len(fits)
    for row, answer in enumerate(results):
        used = fits.indices[row] >= 0
        assert answer["indices"] == fits.indices[row, used].tolist()
        assert answer["status"] == fits.status[row]
        np.testing.assert_allclose(answer["weights"], fits.weights[row, used], rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(np.array(answer["distance"], float), fits.distance[row], rtol=1e-12, atol=1e-14)
