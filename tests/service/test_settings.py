import re
from pathlib import Path

import pytest

from nearspan.service.settings import InvalidSetting, Settings


def test_arguments_override_variables_and_sizes_take_units(monkeypatch):
    monkeypatch.setenv("NEARSPAN_PORT", "81")
    monkeypatch.setenv("NEARSPAN_MAX_UPLOAD_BYTES", "2MiB")
    assert (Settings.load(port=None).port, Settings.load(port=82).port) == (81, 82)
    assert Settings.load().max_upload_bytes == 2 << 20


@pytest.mark.parametrize(
    ("name", "value"),
    [("MAX_POINTS", "many"), ("PORT", "70000"), ("READ_ONLY_KEY", "hidden"), ("REDIS_URL", "hidden"), ("API_KEY", " ")],
)
def test_a_bad_setting_is_named_and_its_value_is_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(f"NEARSPAN_{name}", value)
    with pytest.raises(InvalidSetting, match=f"NEARSPAN_{name}") as caught:
        Settings.load()
    assert "hidden" not in str(caught.value)


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert set(re.findall(r"^\| `NEARSPAN_(\w+)`", manual, re.MULTILINE)) == set(map(str.upper, Settings.model_fields))
