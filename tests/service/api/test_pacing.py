"""`paced` on a clock that only the fits move."""

import pytest

from nearspan.core.control import Control
from nearspan.errors import LimitExceeded
from nearspan.service.api import pacing
from nearspan.service.api.errors import TooManyQueries

M, LIMIT = 100_000, 30


class Machine:
    """Each vector needs `least` seconds of a processor, of which this process gets the `share`."""

    def __init__(self, patch, least, share=1.0, now=0.0):
        self.least, self.share, self.now, self.used = least, share, now, 0.0
        patch.setattr(pacing, "monotonic", lambda: self.now)
        patch.setattr(pacing, "thread_time", lambda: self.used)

    def fit(self, rows, control, seconds):
        rows = range(M)[rows]
        self.used += len(rows) * self.least
        self.now += seconds + len(rows) * self.least / self.share
        return rows

    def answer(self):
        parts = pacing.paced(self.fit, pacing.Load(M, work=1, held=10, written=0), Control(), LIMIT, LIMIT)
        return [row for part in parts for row in part]


@pytest.mark.parametrize(("least", "share"), [(1e-6, 1), (2e-4, 1), (2e-5, 0.1)])
def test_a_query_that_fits_is_answered_in_order_and_uses_its_time(monkeypatch, least, share):
    machine = Machine(monkeypatch, least, share)
    assert machine.answer() == list(range(M))
    assert 0.8 * LIMIT < machine.now < LIMIT + 1


@pytest.mark.parametrize(("least", "share"), [(1e-3, 1), (1e-4, 0.15)])
def test_one_that_does_not_is_refused_early_even_on_shared_cores(monkeypatch, least, share):
    machine = Machine(monkeypatch, least, share)
    with pytest.raises(LimitExceeded, match=f"about {M * least / share:.0f} s"):
        machine.answer()
    assert machine.now < 4


def test_one_that_waited_too_long_for_its_turn_may_try_again(monkeypatch):
    with pytest.raises(TooManyQueries):
        Machine(monkeypatch, 1e-4, now=25).answer()
