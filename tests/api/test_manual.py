import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from nearspan.errors import NearspanError
from tests.api.calls import ok, query
from tests.servers import Cluster

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_examples_run_and_a_backup_restores(tmp_path):
    def run(script):
        checked = 'curl() { command curl --silent --fail-with-body --noproxy "*" "$@" && echo; }\n' + script
        env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        ended = subprocess.run(["bash", "-ec", checked], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout.splitlines()

    with Cluster(tmp_path, data_dir=tmp_path / "nearspan-data") as cluster:
        api = cluster.api()
        outputs = [run(script.replace("http://127.0.0.1:8000", api.url)) for script in blocks("api.md", "sh")]
        [printed] = json.loads(blocks("api.md", "json")[0])["results"]
        assert json.loads(outputs[0][1], parse_float=lambda text: round(float(text), 3))["results"] == [printed]
        assert '"a","optimal"' in outputs[-1][1]

        run(blocks("operations.md", "sh")[0] + "mkdir restored; tar -xf backup.tar -C restored")
        assert not list((tmp_path / "restored").rglob("*.index"))
        restored = cluster.api(data_dir=tmp_path / "restored")
        for index in ("auto", "graph"):
            before, after = (ok(query(each.client, "ground", np.eye(3), k=2, index=index)) for each in (api, restored))
            assert before["results"] == after["results"]


def test_the_manual_lists_every_error_code():
    import nearspan.api.app  # noqa: F401

    def codes(kind):
        return {kind.code}.union(*map(codes, kind.__subclasses__()))

    listed = set(re.findall(r"`(\w+)`", (DOCS / "api.md").read_text().partition("## Errors")[2]))
    assert codes(NearspanError) - listed == {"error", "invalid_setting", "unusable_directory"}  # never sent
