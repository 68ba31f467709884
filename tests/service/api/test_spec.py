import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from nearspan.service.api.app import openapi
from tests.servers import Cluster
from tests.service.api.calls import WAIT, ok, submit, upload

STORED = Path(__file__).parents[3] / "openapi" / "openapi.json"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_stored_document_matches_the_code(client):
    stored = json.loads(STORED.read_text())
    assert stored == openapi(), "run: python -m nearspan.api.spec > openapi/openapi.json"
    assert stored == ok(client.get("/openapi.json"))


def test_operations_have_clean_names_and_typed_errors():
    for operations in openapi()["paths"].values():
        for operation in operations.values():
            assert re.fullmatch(r"[a-z]+(_[a-z]+){0,2}", operation["operationId"])
            for status, response in operation["responses"].items():
                if int(status) >= 400:
                    assert response["content"]["application/json"]["schema"]["$ref"].endswith("/Problem")


def test_the_documents_examples_work(client, name):
    examples = {name: schema.get("examples") for name, schema in openapi()["components"]["schemas"].items()}
    ok(client.put(f"/v1/datasets/{name}", json=examples["PointsRequest"][0]))
    ok(client.patch(f"/v1/datasets/{name}", json=examples["ChangeRequest"][0], params=WAIT))
    for body in examples["QueryRequest"]:
        ok(client.post(f"/v1/datasets/{name}/query/simplex", json=body))
    for body in examples["IndexRequest"]:
        assert ok(client.post(f"/v1/datasets/{name}/indexes", json=body, params=WAIT), 202)["status"] == "succeeded"
    [answer] = ok(client.post("/v1/solve/simplex", json=examples["SolveRequest"][0]))["results"]
    assert sorted(answer["labels"]) == examples["QueryReply"][0]["results"][0]["labels"]


def test_the_api_docs_load_nothing_from_elsewhere(client):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(addresses) == 3
    for address in addresses:
        assert re.fullmatch(r"\w[\w./-]+", address)
        assert client.get(f"/{address}").status_code == 200


def test_numbers_have_64_bits_and_a_forms_columns_are_text():
    def schemas(node):
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        return [node] * isinstance(node, dict) + [each for child in children for each in schemas(child)]

    numbers = [each for each in schemas(openapi()) if each.get("type") in ("integer", "number")]
    assert {(each["type"], each.get("format")) for each in numbers} == {("integer", "int64"), ("number", "double")}
    form = openapi()["components"]["schemas"]["Upload"]["properties"]
    assert [choice["type"] for choice in form["label_column"]["anyOf"]] == ["string", "null"]
    assert form["ignore_columns"]["anyOf"][0]["items"]["type"] == "string"


def successes(api):
    pattern = r'^nearspan_http_request_seconds_count{operation="(\w+)",status="2\d\d"} (\d+)'
    found = re.findall(pattern, api.client.get("/metrics").text, re.MULTILINE)
    operations = [each for methods in openapi()["paths"].values() for each in methods.values()]
    names = [each["operationId"] for each in operations if "requestBody" in each]
    return {name: sum(int(count) for operation, count in found if operation == name) for name in names}


def fuzz(folder, examples, seed):
    """Run schemathesis on a server of its own, often with valid data and the names of things that exist.

    Returns its report, and how many requests with a body succeeded, by route.
    """
    with Cluster(folder, max_request_seconds=1, max_index_bytes="50MB") as cluster:
        api = cluster.api()
        for name in ("demo", "kept"):
            upload(api.client, name, np.eye(3), labels=["a", "b", "c"], groups=["a", "a", "b"])
        batch = ok(submit(api.client, "kept", np.eye(3), k=2), 202)["id"]
        before = successes(api)
        (folder / "schemathesis.toml").write_text(
            f"""
            hooks = "{Path(__file__).with_name("fuzz_hooks.py")}"
            [dictionaries.names]
            values = ["kept"]
            [dictionaries.jobs]
            values = ["{batch}"]
            [parameters]
            "query.wait" = 0.05
            "path.name" = {{ dictionary = "names", probability = 0.5 }}
            "path.id" = {{ dictionary = "jobs", probability = 0.5 }}
            [[operations]]
            include-operation-id = "delete_dataset"
            parameters = {{ "path.name" = "demo" }}
            """
        )
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json", "--checks", CHECKS]
        command += ["--max-examples", str(examples), "--seed", str(seed), "--suppress-health-check", "all"]
        command += ["--generation-database", "none", "--request-timeout", "300", "--no-color"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
        assert '"level":"error"' not in api.output
        return run.stdout, {name: count - before[name] for name, count in successes(api).items()}


def test_schemathesis_finds_no_5xx_and_no_reply_outside_the_spec(tmp_path):
    _, succeeded = fuzz(tmp_path, examples=5, seed=1)
    assert min(succeeded.values()) > 0, succeeded
