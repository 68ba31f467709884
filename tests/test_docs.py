import json
import re
import subprocess
from collections import Counter

import pytest

from nearspan.core.options import QueryOptions
from tests.manual import ROOT, blocks, examples, run_shell
from tests.servers import Cluster

PAGES = ["README.md", "CHANGELOG.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
RUN_IN_ORDER = ["README.md", "docs/indexes.md", "docs/library.md", "docs/selection.md"]  # their Python, below
OTHER_EXAMPLES = {
    ("README.md", "sh"): 3,  # below. Of the first, which installs and tests, only the targets are checked.
    ("docs/api.md", "sh"): 7,  # service/api/test_manual.py
    ("docs/cli.md", "sh"): 1,  # cli/test_recipes.py
    ("docs/deployment.md", "sh"): 2,  # These need a Docker engine. docker/test_compose.py runs what they start.
    ("docs/files.md", "python"): 1,  # cli/test_recipes.py
    ("docs/operations.md", "sh"): 1,  # service/api/test_manual.py
    ("docs/recipes.md", "python"): 1,  # cli/test_recipes.py
    ("docs/recipes.md", "sh"): 7,  # cli/test_recipes.py
    ("docs/sdks.md", "python"): 1,  # sdks/test_python.py
    ("docs/sdks.md", "sh"): 1,  # sdks/conftest.py runs its generator
    ("docs/sdks.md", "typescript"): 1,  # sdks/test_typescript.py
}


def test_a_new_example_is_given_a_test():
    counts = Counter((page, language) for page in PAGES for language, _, _ in examples(page))
    for page in RUN_IN_ORDER:
        del counts[page, "python"]
    assert counts == OTHER_EXAMPLES


@pytest.mark.parametrize("page", RUN_IN_ORDER)
def test_python_examples_print_what_the_page_shows(page, capsys):
    names = {}
    for language, code, shown in examples(page):
        if language == "python":
            exec(code, names)
            assert capsys.readouterr().out == shown
    assert "Index" in names


def test_the_named_make_targets_exist():
    text = "".join((ROOT / page).read_text() for page in PAGES)
    targets = set(re.findall(r"(?:^|`)make ([a-z-]+)", text, re.MULTILINE))
    assert {"serve", "test", "sdks"} <= targets
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)


def test_readme_fit_prints_what_the_page_shows():
    [(command, shown)] = [(code, shown) for _, code, shown in examples("README.md") if code.startswith("nearspan fit")]
    assert run_shell(command, ROOT) == shown.splitlines()


def test_readme_request_gets_the_printed_reply(tmp_path):
    with Cluster(tmp_path) as cluster:
        [reply] = run_shell(blocks("README.md", "sh")[2].replace("http://127.0.0.1:8000", cluster.api().url), tmp_path)
    shortened = json.loads(reply, parse_float=lambda text: round(float(text), 3))
    assert shortened["results"] == json.loads(blocks("README.md", "json")[0])["results"]


def test_every_option_is_in_the_manual():
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", (ROOT / "docs/library.md").read_text(), re.MULTILINE))
    assert [name for name in QueryOptions.model_fields if f"`{name}`" not in first_cells] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    page = ROOT / page
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], link
