import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def test_data():
    """The folder of real data sets and files, which their licences keep out of this repository."""
    folder = os.environ.get("NEARSPAN_TEST_DATA")
    if not folder:
        pytest.skip("NEARSPAN_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve() / "data"


def pytest_sessionfinish(session):
    """CI has everything that the tests need, so a skip there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
