import json
import re

import pytest

from nearspan.core.options import QueryOptions
from tests.manual import ROOT, blocks, run_shell
from tests.servers import Cluster


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/selection.md"])
def test_python_example_prints_what_the_page_shows(page, capsys):
    exec(blocks(page, "python")[0], {})
    assert capsys.readouterr().out == blocks(page, "text")[0]


def test_readme_request_gets_the_printed_reply(tmp_path):
    with Cluster(tmp_path) as cluster:
        [reply] = run_shell(blocks("README.md", "sh")[1].replace("http://127.0.0.1:8000", cluster.api().url), tmp_path)
    shortened = json.loads(reply, parse_float=lambda text: round(float(text), 3))
    assert shortened["results"] == json.loads(blocks("README.md", "json")[0])["results"]


def test_every_option_is_in_the_manual():
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", (ROOT / "docs/library.md").read_text(), re.MULTILINE))
    assert [name for name in QueryOptions.model_fields if f"`{name}`" not in first_cells] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], link
