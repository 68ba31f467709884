"""Hooks that take schemathesis past the 422s. The schema cannot say that rows have one length, or what a file holds.

Two of three cases get data that fits the dataset `kept`, with some of the generated numbers and a few of the options.
"""

import io
import json
import random

import numpy as np
import pyarrow as pa
import schemathesis
from pyarrow import parquet

from nearspan.core.options import FOR_EACH_POINT, QueryOptions

DIMENSIONS, LABELS = ["r", "s", "t"], ["a", "b", "c"]
BY_POINT = ("exclude", "include", "only")


def matrix(rng, generated=None):
    numbers = [value for row in generated or () if isinstance(row, list) for value in row]
    return [
        [rng.choice(numbers) if numbers and rng.random() < 0.2 else rng.random() for _ in DIMENSIONS]
        for _ in range(rng.randint(2, 6))
    ]


def names(rng, count, generated=None):
    return [rng.choice([*(generated or ()), *LABELS]) for _ in range(count)]


def points(rng, body):
    rows = matrix(rng, body.get("points"))
    return {"points": rows} | {field: names(rng, len(rows), body.get(field)) for field in ("labels", "groups")}


def options(rng, body):
    chosen = {name: body[name] for name in QueryOptions.model_fields if name in body and rng.random() < 0.3}
    for name in chosen.keys() & BY_POINT:
        chosen[name] = rng.sample(range(2), 1)
    for name in chosen.keys() & {"only_groups", "exclude_groups"}:
        chosen[name] = ["b"]
    if chosen.get("dimension_weights"):
        chosen["dimension_weights"] = rng.choices(chosen["dimension_weights"], k=3)
    for name in chosen.keys() & FOR_EACH_POINT:
        if isinstance(chosen[name], list) and chosen[name]:
            chosen[name] = rng.choices(chosen[name], k=3)
    return {"k": rng.randint(1, 4), "time_limit": 0.05, **chosen}


def file(rng):
    rows, content = np.array(matrix(rng)), io.BytesIO()
    match rng.choice(["csv", "json", "npy", "npz", "parquet"]):
        case "csv":
            np.savetxt(content, rows, delimiter=rng.choice(",;\t"), header="", comments="")
        case "json":
            content.write(json.dumps(rows.tolist()).encode())
        case "npy":
            np.save(content, rows)
        case "npz":
            np.savez(content, points=rows)
        case "parquet":
            parquet.write_table(pa.table(dict(zip(DIMENSIONS, rows.T, strict=True))), content)
    return content.getvalue()


def valid_body(operation, rng, body):
    few = {name: value for name, value in body.items() if isinstance(value, str | int) and rng.random() < 0.1}
    match operation:
        case "query":
            return {"vectors": matrix(rng, body.get("vectors")), **options(rng, body)}
        case "solve":
            return {"vectors": matrix(rng, body.get("vectors")), **options(rng, body), **points(rng, body)}
        case "put_dataset":
            return points(rng, body)
        case "change_dataset":
            return {"add": points(rng, body.get("add") or {}), "remove": rng.sample(range(3), rng.randint(0, 3))}
        case "put_dataset_file" | "preview_file":
            return few | {"file": file(rng)}
        case "create_batch":
            return few | {"file": file(rng), "family": body["family"], "options": json.dumps(options(rng, {}))}
    return body


@schemathesis.hook
def before_call(context, case, kwargs):
    rng = random.Random(repr((case.body, case.path_parameters)))
    if not isinstance(case.body, dict) or not case.meta.generation.mode.is_positive or rng.random() < 1 / 3:
        return
    operation = case.operation.definition.raw["operationId"]
    case.body = valid_body(operation, rng, case.body)
    if "name" in case.path_parameters:
        case.path_parameters["name"] = "replaced" if case.method == "PUT" else "kept"
    if case.method == "PUT":
        case.query["replace"] = "true"
    case.headers.pop("If-Match", None)
