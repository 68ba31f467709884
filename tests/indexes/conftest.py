import pytest

from nearspan.indexes.hnsw import Hnsw, Scan


@pytest.fixture
def exact_neighbours(monkeypatch):
    """Build a scan wherever an hnswlib graph is due. Gives the list of those built."""
    scans = []

    def build(labels, vectors, shape, control):
        scans.append(Scan(labels, vectors))
        return scans[-1]

    monkeypatch.setattr(Hnsw, "build", build)
    return scans
