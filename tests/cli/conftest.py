import shlex

import pytest

from nearspan.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run `nearspan ...` in an empty folder. Gives what it printed, on standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        main(shlex.split(command))
        return capsys.readouterr()

    return run
