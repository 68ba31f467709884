import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.core.options import IndexOptions, QueryOptions
from nearspan.errors import DamagedFile
from nearspan.formats import ReadOptions, load_fits
from nearspan.service.jobs import batches
from nearspan.service.jobs.builds import build
from nearspan.service.settings import Settings
from nearspan.service.storage.errors import UnusableDirectory
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import Batch
from nearspan.service.storage.store import Store
from tests.servers import PATIENCE, Cluster
from tests.service.api.calls import job, ok, query, result
from tests.service.storage.test_crashes import NEW, OLD, put, run_jobs


@pytest.fixture
def store(tmp_path):
    store = Store.open(Settings(data_dir=tmp_path))
    put(store, "a", OLD)
    run_jobs(store)
    return store


def test_a_directory_of_format_1_opens(tmp_path):
    """format_1/ was written by nearspan 0.1 and must never be written again: users have directories like it."""
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "data")
    with Cluster(tmp_path) as cluster:
        client = cluster.api().client
        [dataset] = ok(client.get("/v1/datasets"))["items"]
        assert (dataset["name"], dataset["n"], dataset["reading"]["label_column"]) == ("Soils", 3, "name")
        assert ok(client.get("/v1/datasets/Soils/points"))["groups"] == ["plant", "soil", "water"]
        assert [index["id"] for index in dataset["indexes"]] == ["auto", "graph", "induced-simplex-2"]
        for index in dataset["indexes"]:
            [answer] = ok(query(client, "Soils", [[0.075, 0.12, 0.415]], k=2, index=index["id"]))["results"]
            assert answer["labels"] == ["grass", "loam"]
            np.testing.assert_allclose(answer["weights"], [0.75, 0.25])
        stored = [each["id"] for each in ok(client.get("/v1/jobs"))["items"] if each["kind"] == "batch"]
        assert len(stored) == 2  # one had succeeded, and one was queued
        for id in stored:
            assert job(client, id, PATIENCE)["status"] == "succeeded"
            assert result(client, id)["labels"][:, 0].tolist() == ["grass", "loam", "lake"]


def test_a_later_format_and_someone_elses_folder_are_refused_untouched(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp" / "mine").mkdir()
    with pytest.raises(UnusableDirectory, match="not a data directory"):
        Store.open(Settings(data_dir=tmp_path))
    (tmp_path / "nearspan.json").write_text(json.dumps({"format": 2, "id": "x"}))
    with pytest.raises(UnusableDirectory, match="later nearspan"):
        Store.open(Settings(data_dir=tmp_path))
    assert (tmp_path / "tmp" / "mine").exists()


def test_the_sweep_spares_a_staging_folder_in_use(store):
    (store.directory.tmp / "abandoned").mkdir()
    with store.directory.staging() as folder:
        store.directory.sweep(age=0)
        assert list(store.directory.tmp.iterdir()) == [folder]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("{")])
def test_the_sweep_spares_the_files_of_a_dataset_whose_record_is_lost(store, damage):
    damage(store.directory.dataset("a") / "dataset.json")
    store.sweep()
    with pytest.raises(DamagedFile):
        put(store, "a", NEW)
    assert store.directory.points("a", OLD.version().id).exists()
    store.datasets.delete("a")
    put(store, "a", NEW)


def test_uploading_the_same_content_mends_damaged_points(store):
    path = store.directory.points("a", OLD.version().id)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DamagedFile, match="Upload"):
        PointSet.load(path)
    put(store, "a", OLD)
    np.testing.assert_array_equal(PointSet.load(path).points, OLD.points)


def test_a_later_replacement_supersedes_an_earlier_one(store):
    earlier = put(store, "a", NEW)
    put(store, "a", OLD)
    assert store.jobs.get(earlier.id).status == "cancelled"
    assert store.datasets.get("a").pending is None
    assert not store.directory.points("a", NEW.version().id).exists()


def test_a_batch_ends_on_the_version_that_it_began_with(store):
    old = OLD.version().id
    work = Batch(
        index_options=IndexOptions(kind="gram"),
        family="simplex",
        options=QueryOptions(k=1),
        file_name="v.npy",
        read_options=ReadOptions(),
    )
    with store.directory.staging() as folder:
        (folder / "input").mkdir()
        with (folder / "input" / "file").open("wb") as file:
            np.save(file, OLD.points)
        batch = store.jobs.create("a", old, "auto", work, folder / "input")
    store.jobs.make_folders(batch)
    batches.split(Control(), store, batch)
    build(Control(), store, put(store, "a", NEW))
    store.sweep()
    [shard] = store.jobs.tasks(store.jobs.get(batch.id))
    batches.fit_shard(Control(), store, batch, shard)
    assert load_fits(store.directory.job(batch.id).fits / shard).distance.tolist() == [0, 0, 0]
    store.jobs.finish(batch.id, "succeeded")
    store.sweep()
    assert not list(store.directory.dataset("a").glob(f"{old}*"))
