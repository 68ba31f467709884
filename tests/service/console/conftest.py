import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Cluster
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
def stranger(browser, api):
    """The console in a new browser profile. A script error, a policy breach or a request elsewhere fails the test."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport={"width": 1400, "height": 900}, permissions=permissions) as context:
        context.set_default_timeout(WAIT_MS)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.type == "error" and "status of 4" not in line.text and faults.append(line))
        page.on("request", lambda request: api.url in request.url or faults.append(request.url))
        yield Console(page, api.url)
    assert faults == []


@pytest.fixture
def console(stranger):
    stranger.open()
    stranger.give_key(KEY)
    expect(stranger.page.get_by_role("heading", name="Datasets")).to_be_visible()
    return stranger
