import re
import traceback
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


def test_the_variable_of_a_kubernetes_service_named_nearspan_is_passed_over(monkeypatch):
    monkeypatch.setenv("NEARSPAN_PORT", "tcp://127.0.0.1:80")
    assert Settings.load().port == 8000


@pytest.mark.parametrize("password", ["hidden/x", "12/hidden", "hidden?x=y", "12?hidden", "hidden#", "a@b/hidden"])
@pytest.mark.parametrize("scheme", ["redis", "rediss+cluster", "redis+sentinel"])
def test_a_password_that_breaks_the_url_is_refused_and_not_printed(scheme, password):
    with pytest.raises(InvalidSetting, match="%2F") as caught:
        Settings.load(redis_url=f"{scheme}://:{password}@localhost:6379/0")
    assert "hidden" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "redis://:a%2Fb@[::1]:6379/0",
        "rediss://localhost/0?username=a@b&password=c/d",
        "redis+sentinel://:p@localhost:1,[::1]:2/main/0",
        "unix:///run/redis@1/socket",
    ],
)
def test_sound_redis_urls_pass(url):
    assert Settings.load(redis_url=url).redis_url.get_secret_value() == url


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert set(re.findall(r"^\| `NEARSPAN_(\w+)`", manual, re.MULTILINE)) == set(map(str.upper, Settings.model_fields))
