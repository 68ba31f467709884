"""Running the manual's examples as they are printed."""

import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    """The fenced blocks of one language in a page, named from the repository's root."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_shell(script, folder):
    """The lines that a script prints. Any failure, an HTTP error included, fails the test."""
    checked = 'curl() { command curl --silent --fail-with-body --noproxy "*" "$@" && echo; }\n' + script
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    ended = subprocess.run(["bash", "-ec", checked], cwd=folder, env=env, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout.splitlines()


def examples(page):
    """Each block of code in a page: its language, its code, and the output if the next block shows that."""
    found = re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [
        (language, code, shown if kind == "text" else "")
        for (language, code), (kind, shown) in pairwise([*found, ("", "")])
        if language not in ("", "text", "json")
    ]
