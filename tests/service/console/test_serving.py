from pathlib import Path

import httpx

from nearspan.service import console

STATIC = Path(console.__file__).with_name("static")


def test_the_page_and_its_files_need_no_key_and_carry_the_policy(api):
    files = [f"/console/{path.relative_to(STATIC).as_posix()}" for path in STATIC.rglob("*") if path.is_file()]
    with httpx.Client(base_url=api.url, trust_env=False) as client:
        for path in ["/", *files]:
            reply = client.get(path)
            assert reply.status_code == 200, path
            policy = dict(part.split(" ", 1) for part in reply.headers["content-security-policy"].split("; "))
            assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
            assert set(policy.values()) == {"'none'", "'self'", "'script'"}


def test_only_its_own_files_are_served(api):
    for path in ("missing.js", "core", "%2e%2e/__init__.py", "%00"):
        reply = api.client.get(f"/console/{path}")
        assert (reply.status_code, reply.json()["code"]) == (404, "not_found"), path


def test_each_vendored_library_has_its_licence():
    folders = list((STATIC / "vendor").iterdir())
    assert folders
    assert all((folder / "LICENSE").is_file() for folder in folders)
