import json
from pathlib import Path


def test_each_npm_package_is_locked_by_digest_and_tied_to_no_private_registry():
    lock = json.loads((Path(__file__).parents[2] / "openapi/typescript/package-lock.json").read_text())
    packages = [package for path, package in lock["packages"].items() if path]
    assert packages
    for package in packages:
        assert package["integrity"].startswith("sha512-")
        assert package.get("resolved", "https://registry.npmjs.org/").startswith("https://registry.npmjs.org/")
