import shutil
import subprocess
import sys

import pytest

from tests.manual import ROOT, blocks
from tests.servers import PATIENCE, Cluster


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("server")) as cluster:
        yield cluster.api(api_key="secret")


@pytest.fixture(scope="session")
def generate(tmp_path_factory):
    """Runs the generator in a copy of its folder, and returns the SDK's."""
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "openapi", root / "openapi")

    def run(language):
        subprocess.run([sys.executable, root / "openapi/generate.py", language], check=True, timeout=PATIENCE)
        return root / "dist/sdks" / language

    return run


@pytest.fixture(scope="session")
def example():
    """The first block of a language in docs/sdks.md, pointed at a server."""
    return lambda language, url: blocks("docs/sdks.md", language)[0].replace("http://127.0.0.1:8000", url)
