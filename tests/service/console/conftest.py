import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Cluster
from tests.service.api.calls import WAIT, ok
from tests.service.console.data import COVER
from tests.service.console.driver import KEY, Console

WAIT_MS = 180_000


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("server")) as cluster:
        yield cluster.api(demo=True, api_key=KEY, read_only_key="reader")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def profile():
    """Further settings of the browser, for a test to parametrize."""
    return {}


@pytest.fixture
def stranger(browser, api, profile):
    """The console in a new browser profile. A script error, a policy breach or a request elsewhere fails the test."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport={"width": 1400, "height": 900}, permissions=permissions, **profile) as context:
        context.set_default_timeout(WAIT_MS)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        console = Console(page, api.url)
        page.on("console", lambda line: console.is_fault(line) and faults.append(line))
        page.on("request", lambda request: api.url in request.url or faults.append(request.url))
        yield console
    assert faults == []


@pytest.fixture
def console(stranger):
    stranger.page.add_init_script(f"sessionStorage.setItem('nearspan-key', {json.dumps(KEY)})")
    stranger.open()
    expect(stranger.page.get_by_role("heading", name="Datasets")).to_be_visible()
    return stranger


@pytest.fixture
def cover(console, api):
    ok(api.client.put("/v1/datasets/cover/file", files={"file": ("cover.csv", COVER)}, params=WAIT))
    console.open("cover")
    console.type("k", "2")
    expect(console.card("Verdict")).to_contain_text("at most 2 points")
    return console
