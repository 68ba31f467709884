import pytest

from nearspan import formats


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def _reader(read):
    return lambda path, limits=None, **options: read(formats.local_source(path), formats.ReadOptions(**options), limits)


@pytest.fixture
def points():
    return _reader(formats.read_points)


@pytest.fixture
def vectors():
    return _reader(formats.read_vectors)
