"""Small datasets for the console's tests."""

import io

import numpy as np

from tests.servers import PATIENCE

COVER = """name,note,450,550,650,850
grass,lush,0.04,0.12,0.08,0.48
loam,dry,0.16,0.2,0.24,0.32
lake,deep,0.08,0.04,0.02,0.01
snow,new,0.96,0.94,0.9,0.8
"""
MIXTURE = [0.07, 0.14, 0.12, 0.44]  # 0.75 grass + 0.25 loam
WEIGHTS = {"grass": "0.75", "loam": "0.25"}


def put(api, name, points, **names):
    body = io.BytesIO()
    np.savez(body, points=points, **names)
    upload = {"params": {"wait": PATIENCE, "replace": True}, "files": {"file": ("points.npz", body.getvalue())}}
    assert api.client.put(f"/v1/datasets/{name}/file", **upload).json()["status"] == "ready"
