import json
import re
from functools import partial

import numpy as np

from nearspan.errors import NearspanError
from tests.manual import ROOT, blocks, run_shell
from tests.servers import Cluster
from tests.service.api.calls import ok, query


def test_the_examples_run_and_a_backup_restores(tmp_path):
    run = partial(run_shell, folder=tmp_path)
    with Cluster(tmp_path, data_dir=tmp_path / "nearspan-data") as cluster:
        api = cluster.api()
        outputs = [run(script.replace("http://127.0.0.1:8000", api.url)) for script in blocks("docs/api.md", "sh")]
        [printed] = json.loads(blocks("docs/api.md", "json")[0])["results"]
        assert json.loads(outputs[0][1], parse_float=lambda text: round(float(text), 3))["results"] == [printed]
        assert '"a","optimal"' in outputs[-1][1]

        run(blocks("docs/operations.md", "sh")[0] + "mkdir restored; tar -xf backup.tar -C restored")
        assert not list((tmp_path / "restored").rglob("*.index"))
        restored = cluster.api(data_dir=tmp_path / "restored")
        for index in ("auto", "graph"):
            before, after = (ok(query(each.client, "ground", np.eye(3), k=2, index=index)) for each in (api, restored))
            assert before["results"] == after["results"]


def test_the_manual_lists_every_error_code():
    import nearspan.service.api.app  # noqa: F401

    def codes(kind):
        return {kind.code}.union(*map(codes, kind.__subclasses__()))

    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text().partition("## Errors")[2]))
    assert codes(NearspanError) - listed == {"error", "invalid_setting", "unusable_directory"}  # never sent
