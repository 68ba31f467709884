import time

import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.indexes.blocks import in_blocks
from nearspan.search.found import Found
from nearspan.search.task import Task


def task_for(m, **control):
    return Task(np.arange(m, dtype=float)[:, None], "flat", 1, np.ones(m), control=Control(2, **control))


def test_blocks_are_bounded_and_come_back_in_order():
    sizes, shares = [], []

    def search(block):
        sizes.append(len(block.vectors))
        return Found.empty(len(block.vectors), 1, 1)._replace(distance=block.vectors)

    assert in_blocks(search, task_for(23, progress=shares.append), 5).distance.ravel().tolist() == list(range(23))
    assert sorted(sizes) == [3, 5, 5, 5, 5]
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_an_interrupt_stops_the_blocks_under_way():
    ran_out = []

    def endless(block):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            block.control.report(0.5)
            time.sleep(0.001)
        ran_out.append(block)

    def interrupt(share):
        if share > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_blocks(endless, task_for(4, progress=interrupt), 1)
    assert not ran_out
