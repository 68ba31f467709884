"""Each change to the store, cut off at each of its renames and deletions in turn."""

import itertools
import os
from contextlib import suppress

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.control import Control
from nearspan.core.options import IndexOptions
from nearspan.service.jobs import changes
from nearspan.service.jobs.builds import build
from nearspan.service.settings import Settings
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import Problem
from nearspan.service.storage.store import Store

OLD, NEW = (PointSet(scale * np.eye(3), None, None, None) for scale in (1.0, 2.0))
CONTENTS = {each.version().id: each for each in (OLD, NEW)}


class Crash(BaseException):
    pass


def put(store, name, points):
    with store.directory.staging() as folder:
        points.save(folder / "points")
        return store.datasets.put(name, points.version(), folder / "points", replace=True)[1]


def run_jobs(store):
    for job in store.jobs.unfinished():
        build(Control(), store, job)


def cancel(store):
    store.datasets.stop(put(store, "a", NEW).id, "cancelled", Problem(code="cancelled", message="Enough."))


def change(store):
    base, add = store.datasets.get("a").current, {"points": NEW.points}
    with store.directory.staging() as folder:
        version = changes.stage(Control(), store, "a", base, add, [0, 1, 2], folder)
        store.datasets.change("a", base.id, version, folder / "points", folder / "input")


CHANGES = {
    "change": (change, {"a": NEW}),
    "create": (lambda store: put(store, "b", NEW), {"a": OLD, "b": NEW}),
    "replace": (lambda store: put(store, "a", NEW), {"a": NEW}),
    "cancel": (cancel, {"a": OLD}),
    "add index": (lambda store: store.datasets.add_index("a", IndexOptions(kind="gram")), {"a": OLD}),
    "delete": (lambda store: store.datasets.delete("a"), {}),
}


def crash_at(patch, step):
    """From that step on, nothing more reaches the disk, not even the clean-up."""
    steps = itertools.count()

    def guard(function):
        def guarded(*arguments, **keywords):
            if next(steps) >= step:
                raise Crash
            return function(*arguments, **keywords)

        return guarded

    for name in ("replace", "rename", "unlink", "rmdir"):
        patch.setattr(os, name, guard(getattr(os, name)))


@pytest.mark.parametrize("change", CHANGES)
def test_a_crash_at_any_step_leaves_whole_datasets_and_no_litter(tmp_path, monkeypatch, change):
    act, outcome = CHANGES[change]
    for step in itertools.count():
        settings = Settings(data_dir=tmp_path / str(step))
        store = Store.open(settings)
        put(store, "a", OLD)
        run_jobs(store)
        acknowledged = finished = False
        with monkeypatch.context() as patch, suppress(Crash):
            crash_at(patch, step)
            act(store)
            acknowledged = True
            run_jobs(store)
            finished = True

        store = Store.open(settings)
        run_jobs(store)
        store.directory.sweep(age=0)
        store.sweep()
        found = {record.name: record for record in store.datasets.each()}
        assert "a" in found or change == "delete"
        if acknowledged:
            assert {name: each.current.id for name, each in found.items()} == {
                name: points.version().id for name, points in outcome.items()
            }
        for name, record in found.items():
            version = record.current
            assert record.pending is None
            assert len(list(store.directory.dataset(name).iterdir())) == 2 + len(version.indexes)
            for index in version.indexes.values():
                assert index.status == "ready"
                loaded = Index.load(store.directory.index(name, version.id, index.id))
                np.testing.assert_array_equal(loaded.points, CONTENTS[version.id].points)
        assert all(store.jobs.get(id).finished for id in store.directory.job_ids())
        assert not [*store.directory.tmp.iterdir(), *store.directory.job_ids(unfinished=True)]
        if finished:
            break
    assert step > 3
