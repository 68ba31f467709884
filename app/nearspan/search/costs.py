"""What each step of the search is expected to cost, in rough nanoseconds. The tree chooses its steps by these.

A wrong cost can make a search slow, but never wrong. Each formula gives a step's shape, and `RATES` its size.
`make bench ARGS=costs` fits the rates to a processor.
"""

from math import comb

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Struct
from nearspan.jit.simd import LANES
from nearspan.search.rules import Activity

RATES = {
    Activity.DESCENDING: 1.0,
    Activity.GAINS: 1.0,
    Activity.MEASURING: 1.0,
    Activity.PAIRS: 1.5,
    Activity.STORED_ANGLES: 1.0,
    Activity.TABLES: 1.1,
    Activity.TRIPLES: 0.9,
    Activity.HITS: 1.0,
    Activity.PRICING: 1.2,
    Activity.HOT_PRICING: 1.0,
    Activity.SWEEPS: 1.0,
    Activity.BEAMS: 1.0,
    Activity.ROWS: 1.0,
    Activity.NEWTON: 1.0,
    Activity.BOX: 1.0,
}
_DESCENDING, _GAINS, _MEASURING, _PAIRS, _STORED, _TABLES, _TRIPLES, _HITS, *_MORE = (RATES[each] for each in Activity)
_PRICING, _HOT, _SWEEPS, _BEAMS, _ROWS, _NEWTON, _BOX = _MORE

# A bound, with the children that it leads to, may take this share of what a scan would before the scan takes over.
POOR_SHARE, USUAL_SHARE, GOOD_SHARE, LEADING_SHARE = 0.1, 0.25, 1.0, 4.0
FEW_POINTS, MANY_POINTS = 48, 1200
PROOF_FOR_EACH_BEAM = 32.0  # the beams take about one part of the work in this many
SWAPS_SHARE = 0.2  # of the work, for swaps within bounds
PATIENCE = 2e7  # with a search that ignores the bounds, once its best fit breaks one
BEFORE_SWAPS = 3e5  # most proofs for counts end sooner, and need none
SOLO_WORK = 1e6  # a proof that takes longer is worth dividing among idle threads
WORTH_A_THREAD = 4e5
_CALL = 3e5  # of setting up a matrix and a search in Python
TABLE_CALL = 1e6  # and its table of angles


class Prices(Struct):
    """What the costs need to know of a problem."""

    width: int
    stride: int
    signed: bool
    slowness: float  # longer rows come from slower memory
    fetch: float  # of one Gram row among many, if it is not stored
    lone_fetch: float  # and of one by itself


@kernel
def set_prices(prices: Prices, width: int, stride: int, signed: bool, computed: bool, corrections: int) -> None:
    prices.width, prices.stride, prices.signed = width, stride, signed
    prices.slowness = min(1.2 + width / 2500, 4.0)
    prices.fetch = fetch_work(width, stride * computed, corrections, 32) / 32
    prices.lone_fetch = fetch_work(width, stride * computed, corrections, 1)


@inline
def fetch_work(columns: int, d: int, corrections: int, count: int) -> float:
    """Of `count` Gram rows, computed over `d` dimensions (0 if they are stored) and then corrected."""
    rows = count + -count % 4
    correcting = rows * (0.2 + 0.03 * corrections) if corrections else 0.0
    return _ROWS * columns * (d * (0.15 + 0.02 * rows) + correcting)


@inline
def _row(prices: Prices, depth: int) -> float:
    """Of one Gram row, with a base projected away."""
    return 5 + prices.width / LANES * (1.2 + 0.35 * depth) * prices.slowness


@inline
def descent_work(prices: Prices, depth: int) -> float:
    return _DESCENDING * (20 + 2.5 * _row(prices, depth))


@inline
def gains_work(prices: Prices) -> float:
    return _GAINS * (10 + prices.width / LANES * 2.0)


@inline
def measuring_work(prices: Prices, size: int, refits: bool) -> float:
    return _MEASURING * (size + 1) * (20 + prices.stride / 4) * (4 if refits else 1)


@inline
def spans_work(prices: Prices) -> float:
    return _PAIRS * (10 + prices.width / LANES * 6.0)


@inline
def four_rows_work(prices: Prices, depth: int, start: int) -> float:
    return _PAIRS * 2.5 * _row(prices, depth) * (1 - start / prices.width)


@inline
def pair_scan_work(prices: Prices, depth: int, candidates: int, needed: int) -> float:
    rows = min(needed, candidates / 2)
    return _PAIRS * (50 + _row(prices, depth) * (4 + 0.6 * rows)) + rows * prices.fetch


@inline
def children_work(prices: Prices, depth: int, candidates: int, count: int) -> float:
    """Of `count` children with two places each, scanned."""
    rows = (candidates - count / 1.5) / (3 if prices.signed else 8)
    return _PAIRS * count * (150 + _row(prices, depth + 1) * (8 + rows))


@inline
def led_children_work(prices: Prices, depth: int, needed: int, strikes: float) -> float:
    """Of the children that the relaxation leads to, if `strikes` like its dearest would use up its surplus.

    Later strikes cost the relaxation less, and few of the needed points turn out to be so.
    """
    rows = needed if depth else prices.width // 6  # a root's own tangent says little about its children's
    one = pair_scan_work(prices, depth + 1, prices.width, rows) + 6 * pricing_work(prices, 12)
    return (1 + min(2 * strikes, 0.3 * needed)) * one


@inline
def stored_scan_work(prices: Prices, n: int) -> float:
    return _STORED * (200 + n * (3 + n * (0.006 if prices.signed else 0.003) * prices.slowness))


@inline
def stored_row_work(width: int) -> float:
    return _STORED * (20 + width * 1.2)


@inline
def partners_work(prices: Prices, corrections: int) -> float:
    return _STORED * prices.width * (1.2 + 0.8 * corrections)


@inline
def stored_blocks_work(prices: Prices, cleared: int, opened: int) -> float:
    return _STORED * (2 * cleared + 15 * opened * prices.slowness)


@inline
def table_row_work(prices: Prices, depth: int, entries: int) -> float:
    return _TABLES * (15 + entries * (0.5 * prices.slowness + 0.03 * depth))


@inline
def table_work(prices: Prices, depth: int, candidates: int) -> float:
    return _TABLES * (300 + candidates * (candidates + 80) / 2 * (0.5 * prices.slowness + 0.03 * depth))


@inline
def triple_scan_work(prices: Prices, candidates: int, needed: int) -> float:
    every, others = candidates + 24.0, candidates + 24.0 - needed
    return _TRIPLES * (every**3 - others**3) / 6 * (0.02 if prices.signed else 0.005)


@inline
def triple_block_work(suspects: int) -> float:
    return _TRIPLES * (30 + suspects * 26)


@inline
def triple_strips_work(suspects: int, strips: int) -> float:
    return _TRIPLES * (30 + suspects * 2 + strips * 4)


@inline
def hits_work(prices: Prices, depth: int, hits: int) -> float:
    return _HITS * (10.0 + hits * (12 + 2 * depth) * prices.slowness)


@inline
def pricing_work(prices: Prices, size: int) -> float:
    """Of a step of the relaxation that prices all the candidates. Most of its rows are at hand."""
    return _PRICING * (60 + 2.0 * size * size + prices.width / LANES * (3 + 0.6 * size) * prices.slowness)


@inline
def inverse_diagonal_work(size: int) -> float:
    return _PRICING * (20 + size * size * (0.4 + size / 100))


@inline
def hot_pricing_work(size: int, hot: int) -> float:
    return _HOT * (100 + 2.0 * size**2 + hot * (0.6 + size * 0.07))


@inline
def newton_step_work(size: int, listed: int, length: int) -> float:
    return _NEWTON * (60 + size * size + (2 * size + listed + 30) * (2 + length / 40))


@inline
def newton_model_work(size: int, length: int) -> float:
    return _NEWTON * (40 + size * (size + 4) / 2 * (2 + length / 40 + size / 4))


@inline
def box_step_work(members: int, used: int, free: int) -> float:
    return _BOX * (60 + members * (12 + used / 8) + free * free)


@inline
def rows_work(prices: Prices, count: int) -> float:
    """Of adding up multiples of `count` rows that are at hand."""
    return _SWEEPS * (30 + prices.width / LANES * (5 + 0.7 * count) * prices.slowness)


@inline
def block_work(count: int, rows: int) -> float:
    """Of a pass over the separable bound's working set, which adds up `rows` of its rows."""
    return _SWEEPS * (60 + count * (12 + 0.1 * rows))


@inline
def pivot_work(prices: Prices, candidates: int) -> float:
    """Of one of the steps that invert the candidates' Gram matrix."""
    return _SWEEPS * (60 + prices.width * (3 + 0.02 * candidates))


@inline
def update_work(entries: int, pivots: int) -> float:
    """The part of those steps that they share."""
    return _SWEEPS * 0.04 * entries * pivots


@inline
def inverse_work(prices: Prices, candidates: int) -> float:
    return candidates * pivot_work(prices, candidates)


@inline
def diagonal_due(prices: Prices, candidates: int) -> float:
    """The work after which a search seeks the separable bound's diagonal. With signed weights it has the inverse."""
    return 3e5 + (1.25 if prices.signed else 3.0) * inverse_work(prices, candidates)


@inline
def whole_bound_work(prices: Prices, candidates: int) -> float:
    """Of the fit on all the candidates."""
    return inverse_work(prices, candidates) if prices.signed else 40 * pricing_work(prices, 20)


@inline
def beam_set_work(prices: Prices, depth: int, places: int) -> float:
    """Of one more set in a beam's width."""
    return _DESCENDING * (100 + (places + 1) * _row(prices, depth) * (4 + places)) + places * prices.fetch


@inline
def tableau_work(prices: Prices, size: int) -> float:
    """Of adding a point to a tableau of `size` points, or dropping one."""
    return _BEAMS * (30 + prices.width / LANES * (size + 4) * 1.5 * prices.slowness)


@inline
def pushes_work(pushes: int, count: int) -> float:
    return _BEAMS * pushes * (30 + count / 16)


def matrix_work(n: int, d: int) -> float:
    """Of building a whole Gram matrix."""
    return _CALL + n * n * (d + 100) * 0.02


def own_rows_work(n: int, d: int, signed: bool) -> float:
    """Of searching one vector on a matrix of its own. With non-negative weights, few of the rows are usually needed."""
    return min(matrix_work(n, d), float("inf") if signed else _CALL + 10.0 * n * d)


def corrected_search_work(n: int, gaps: Ints) -> Floats:
    """What correcting the rows adds to one vector's search, if that reads them all."""
    return np.asarray(1e3 + n * n * (0.2 + 0.015 * gaps))


def query_work(n: int, d: int, k: int) -> float:
    """A first guess at one vector's search."""
    return n * d / 30 + comb(n, min(k, 4, n // 2)) / 20 + 1000
