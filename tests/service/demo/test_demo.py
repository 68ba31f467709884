import json
import os
import re
import subprocess

import pytest

from tests.servers import Cluster, until


@pytest.mark.parametrize("key", [None, "secret"])
def test_the_printed_command_unmixes_the_printed_recipe(tmp_path, key):
    with Cluster(tmp_path, api_key=key) as cluster:
        api = cluster.api(demo=True)
        command = until(lambda: re.search(r"^curl .*\n", api.output, re.MULTILINE))[0]
        env = {**os.environ, "NEARSPAN_API_KEY": key or "", "no_proxy": "*"}
        [answer] = json.loads(subprocess.run(command, shell=True, env=env, capture_output=True).stdout)["results"]
        recipe = re.search(r"unmixes (.*):", api.output)[1]
        found = zip(answer["weights"], answer["labels"], strict=True)
        assert " + ".join(f"{weight:.1f} {label}" for weight, label in found) == recipe
        assert answer["status"] == "optimal"
        assert "secret" not in api.output
