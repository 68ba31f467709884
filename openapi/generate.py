"""Generate the Python and TypeScript SDKs from openapi.json, into dist/sdks. `make sdks` runs this."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
OUTPUT = HERE.parent / "dist" / "sdks"

Document = dict[str, Any]

# The generated `from_dict` keeps its input in a variable `d`, which our field `d` would overwrite.
_OWN_D = re.compile(r"\bd(?= = dict\(src_dict\)|\.pop\(|\.items\(\))|(?<=additional_properties = )d$", re.MULTILINE)


def python(spec: Document, target: Path) -> None:
    _leave_defaults_to_the_server(spec)
    _split_points_download(spec)
    tools = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # it formats its output with ruff
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "openapi.json")).write_text(json.dumps(spec))
        options = [f"--path={source}", f"--config={HERE / 'python.yaml'}", f"--output-path={target}", "--meta=uv"]
        command = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning", *options]
        subprocess.run(command, check=True, env=os.environ | {"PATH": tools})
    for model in target.glob("*/models/*.py"):
        model.write_text(_OWN_D.sub("fields", model.read_text(encoding="utf-8")), encoding="utf-8")


def typescript(spec: Document, target: Path) -> None:
    npm = shutil.which("npm") or sys.exit("The TypeScript SDK needs Node.js 20 or later, with npm.")
    shutil.copytree(HERE / "typescript", target, ignore=shutil.ignore_patterns("node_modules"))
    (target / "openapi.json").write_text(json.dumps(spec))
    for command in (["ci", "--ignore-scripts"], ["pkg", "set", f"version={spec['info']['version']}"], ["run", "build"]):
        subprocess.run([npm, *command, "--loglevel=error"], check=True, cwd=target)


def _leave_defaults_to_the_server(spec: Document) -> None:
    """The generated code would send every default as if the caller had chosen it, and None in a form as "None"."""
    for operations in spec["paths"].values():
        for operation in operations.values():
            for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
                model = spec["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
                for field in model["properties"].values():
                    if "default" in field:
                        default = f"By default {field.pop('default')!r}."
                        field["description"] = f"{field.get('description', '')} {default}".strip()
                    if media_type == "multipart/form-data" and "anyOf" in field:
                        field["anyOf"] = [each for each in field["anyOf"] if each["type"] != "null"]


def _split_points_download(spec: Document) -> None:
    """The generator gives an operation one type of reply, so format=npz becomes `download_points`."""
    path = "/v1/datasets/{name}/points"
    pages = spec["paths"][path]["get"]
    file = {"application/octet-stream": pages["responses"]["200"]["content"].pop("application/octet-stream")}
    download = pages | {
        "operationId": "download_points",
        "summary": "Download Points",
        "description": "A dataset's points as one npz file, ready to upload.",
        "parameters": [each for each in pages["parameters"] if each["in"] == "path"],
        "responses": pages["responses"] | {"200": {"description": "The file.", "content": file}},
    }
    pages["parameters"] = [each for each in pages["parameters"] if each["name"] != "format"]
    spec["paths"][f"{path}?format=npz"] = {"get": download}


def main() -> None:
    generators = {"python": python, "typescript": typescript}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", nargs="?", choices=generators, help="only this SDK")
    language = parser.parse_args().language
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for name in [language] if language else generators:
        shutil.rmtree(OUTPUT / name, ignore_errors=True)
        generators[name](json.loads((HERE / "openapi.json").read_bytes()), OUTPUT / name)
        print(f"The {name} SDK is in {OUTPUT / name}", flush=True)


if __name__ == "__main__":
    main()
