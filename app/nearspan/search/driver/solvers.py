"""The solvers that most queries never use: for counts, and for bounds on weights. Each compiles on first use."""

from functools import cache

import nearspan.search.driver.batch  # noqa: F401  (which imports every kernel of both)
from nearspan.jit.apart import link
from nearspan.jit.compiler import entry


@cache
def load_solvers(counts: bool, box: bool) -> None:
    if counts:
        _link_counts()
    if box:
        _link_box()


@entry
def _link_counts() -> None:
    link("counts")


@entry
def _link_box() -> None:
    link("box")
