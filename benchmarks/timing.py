"""Timing, and printing tables as Markdown."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from time import perf_counter
from typing import Any, TypeVar

Result = TypeVar("Result")


def fastest(run: Callable[[], tuple[float, Result]], budget: float = 1.0) -> tuple[float, Result]:
    """The least of up to seven self-reported times, taken within about `budget` seconds."""
    end, best = perf_counter() + budget, run()
    for _ in range(6):
        if perf_counter() > end:
            break
        best = min(best, run(), key=itemgetter(0))
    return best


def in_turns(runs: list[Callable[[], tuple[float, Any]]], budget: float = 8.0) -> list[tuple[float, Any]]:
    """The `fastest` of each. They take turns for about `budget` seconds, so that all meet the same conditions."""
    end, bests = perf_counter() + budget, [fastest(run) for run in runs]
    while perf_counter() < end:
        bests = [min(best, fastest(run), key=itemgetter(0)) for best, run in zip(bests, runs, strict=True)]
    return bests


def once(run: Callable[[], Result]) -> tuple[float, Result]:
    began = perf_counter()
    result = run()
    return perf_counter() - began, result


def timed(run: Callable[[], Result], budget: float = 1.0) -> tuple[float, Result]:
    return fastest(partial(once, run), budget)


def duration(seconds: float) -> str:
    unit, name = next((pair for pair in ((1, "s"), (1e-3, "ms")) if seconds >= pair[0] * 0.9995), (1e-6, "µs"))
    return f"{seconds / unit:.3g} {name}"


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
