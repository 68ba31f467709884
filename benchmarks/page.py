"""The tables of docs/performance.md and the README that give AVX2 beside AVX-512, measured and written into place.

A run measures one instruction set and keeps its tables. Once both are kept, it joins them cell by cell.
"""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks import search, search_limits, search_rows
from nearspan.jit.compiler import has_feature

ROOT = Path(__file__).parents[1]
KEPT = ROOT / "benchmarks" / "__pycache__"
PAGES = (ROOT / "README.md", ROOT / "docs" / "performance.md")
TABLES = (
    search.beside_peers,
    search_limits.hard_ground,
    search_limits.time_limits,
    search_rows.awkward,
    search_limits.options,
    search.beside_plain_scan,
    search_limits.threads,
)


def measure(seed: int) -> None:
    KEPT.mkdir(exist_ok=True)
    text = ""
    for table in TABLES:
        with redirect_stdout(io.StringIO()) as printed:
            table(seed)
        print(printed.getvalue(), end="", flush=True)
        text += printed.getvalue()
    narrow, wide = KEPT / "avx2.md", KEPT / "avx512.md"
    (wide if has_feature("avx512f") else narrow).write_text(text)
    if narrow.exists() and wide.exists():
        write(join(narrow.read_text(), wide.read_text()))
        print("\nWrote both instruction sets' tables into", " and ".join(page.name for page in PAGES))


def join(narrow: str, wide: str) -> str:
    """Cells that differ become `narrow / wide`."""
    cells = zip(narrow.split("|"), wide.split("|"), strict=True)
    return "|".join(one if one == other else f"{one}/{other}" for one, other in cells)


def write(tables: str) -> None:
    """Each table replaces the one with the same heading."""
    for page in PAGES:
        text = page.read_text()
        for table in tables.strip().split("\n\n"):
            heading = re.escape(table.partition("\n")[0])
            text = re.sub(rf"^{heading}\n(\|.*\n)*", lambda _, table=table: f"{table}\n", text, flags=re.MULTILINE)
        page.write_text(text)
