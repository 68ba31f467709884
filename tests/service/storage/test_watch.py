"""With many datasets, work at rest reads only those that have changed."""

import os

from nearspan.service.settings import Settings
from nearspan.service.storage.loaded import IndexKey, LoadedIndexes
from nearspan.service.storage.store import Store
from nearspan.service.storage.watch import DatasetWatch
from tests.service.storage.test_crashes import NEW, OLD, put, run_jobs


def settle(store):
    for name in store.directory.dataset_names():
        os.utime(store.directory.dataset(name), (1000, 1000))


def test_a_watch_names_what_was_made_changed_or_deleted(tmp_path):
    store = Store.open(Settings(data_dir=tmp_path))
    for name in "aBcd":
        put(store, name, OLD)
    run_jobs(store)
    settle(store)
    watch = DatasetWatch(store.directory)
    assert (watch.changed(), watch.changed()) == (["B", "a", "c", "d"], [])
    put(store, "B", NEW)
    store.datasets.delete("c")
    put(store, "e", NEW)
    assert watch.changed() == ["B", "c", "e"]


def test_later_sweeps_notice_a_lost_index_and_litter(tmp_path):
    store = Store.open(Settings(data_dir=tmp_path))
    put(store, "a", OLD)
    run_jobs(store)
    settle(store)
    store.sweep(watch := DatasetWatch(store.directory))
    store.directory.index("a", OLD.version().id, "auto").rename(litter := store.directory.index("a", "gone", "auto"))
    store.sweep(watch)
    assert store.datasets.get("a").current.index("auto").status == "building"
    assert not litter.exists()


def test_holding_one_more_index_measures_no_other(tmp_path):
    class Counted:
        measured = 0

        @property
        def nbytes(self):
            Counted.measured += 1
            return 10

    loaded = LoadedIndexes(None, limit=500)
    for number in range(100):
        loaded.put(IndexKey(str(number), "v", "auto"), Counted())
    assert (Counted.measured, loaded.nbytes, loaded.evictions) == (100, 500, 50)
    loaded.peek(IndexKey("99", "v", "auto"))
    loaded.measure(30)
    assert Counted.measured == 101
