"""Euclidean nearest neighbours: the one boundary with hnswlib, and the scan that stands in for it on small sets."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

import hnswlib
import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Ints, Points
from nearspan.core.control import Control
from nearspan.indexes.links import bypass

Vectors: TypeAlias = Callable[[Ints], Points]
"""Gives the vectors that some labels stand for, so that no caller need hold them all beside hnswlib's copy."""

FIXED_BYTES = 2_665_000  # every hnswlib index holds 65,536 locks
_BOOKKEEPING_BYTES = 116  # for each point: its lock, label, hash entry, level and share of the upper layers
_CHUNK = 1024
_SCAN_CELLS = 1 << 22


class Shape(NamedTuple):
    """How dense a graph is, and how carefully it is built."""

    links: int  # hnswlib's M
    breadth: int  # hnswlib's ef_construction

    def nbytes(self, count: int, d: int) -> int:
        """The memory of a graph on `count` vectors."""
        return FIXED_BYTES + count * (4 * _width(d) + 8 * self.links + _BOOKKEEPING_BYTES)


class Scan:
    """Exact neighbours, by a matrix product."""

    def __init__(self, labels: Ints, vectors: Vectors) -> None:
        self._labels = labels
        self._vectors = vectors(labels)
        self._half_squares = np.einsum("nd,nd->n", self._vectors, self._vectors) / 2

    def __len__(self) -> int:
        return len(self._labels)

    @property
    def nbytes(self) -> int:
        return int(self._labels.nbytes + self._vectors.nbytes + self._half_squares.nbytes)

    def nearest(self, queries: Points, count: int, threads: int = 1) -> Ints:
        """The labels of the `count` vectors nearest to each query, nearest first. Fewer if the set is smaller."""
        count = min(count, len(self))
        replies = np.empty((len(queries), count), np.int64)
        step = max(_SCAN_CELLS // max(len(self), 1), 1)
        for start in range(0, len(queries) if count else 0, step):
            excess = self._half_squares - queries[start : start + step].astype(self._vectors.dtype) @ self._vectors.T
            near = np.argpartition(excess, count - 1, axis=1)[:, :count]
            order = np.argsort(np.take_along_axis(excess, near, axis=1), axis=1, kind="stable")
            replies[start : start + step] = self._labels[np.take_along_axis(near, order, axis=1)]
        return replies


class Hnsw:
    """Approximate neighbours, from an hnswlib graph on float32 copies of distinct, finite vectors."""

    def __init__(self, index: hnswlib.Index, vectors: Vectors) -> None:
        index.set_ef(1)  # ef is shared by all threads, so each search sets its breadth by the replies it asks for
        self._index = index
        self._vectors = vectors

    @classmethod
    def build(cls, labels: Ints, vectors: Vectors, shape: Shape, control: Control) -> Self:
        index = hnswlib.Index("l2", _width(vectors(labels[:1]).shape[1]))
        index.init_index(len(labels), M=shape.links, ef_construction=shape.breadth)
        return cls(index, vectors)._add(labels, control)

    def change(self, relabelled: Ints, added: Ints, vectors: Vectors, control: Control) -> Self:
        """A new graph in which label l is `relabelled[l]`, or has gone if that is -1, and the `added` have come.

        `vectors` takes the new labels.
        """
        (state,) = self._index.__getstate__()
        records = state["data_level0"].reshape(len(self), -1)
        data, label = state["offset_data"], state["label_offset"]
        labels = relabelled[records[:, label:].copy().view(np.int64).ravel()]
        records[:, label:] = labels[:, np.newaxis].view(np.int8)
        gone, levels, entry = labels < 0, state["element_levels"], state["enterpoint_node"]
        if gone.any():
            stored, bottom = records[:, data:label].view(np.float32), records[:, :data].view(np.int32)
            bottom[:] = _without(gone, np.arange(len(self)), bottom, stored)
            upper = state["link_lists"].view(np.int32).reshape(-1, 1 + state["max_M"])
            first_rows = np.cumsum(levels) - levels  # each node has a row of `upper` for each of its levels above 0
            for level in range(1, state["max_level"] + 1):
                nodes = np.flatnonzero(levels >= level)
                rows = first_rows[nodes] + level - 1
                upper[rows] = _without(gone, nodes, upper[rows], stored)
            state["link_lists"] = upper[~np.repeat(gone, levels)].view(np.int8).ravel()
            records, labels, levels = records[~gone], labels[~gone], levels[~gone]
        state |= {
            "cur_element_count": len(labels),
            "max_elements": len(labels) + len(added),
            "data_level0": records.ravel(),
            "label_lookup_external": labels,
            "label_lookup_internal": np.arange(len(labels)),
            "element_levels": levels,
            "max_level": int(levels.max()),
            "enterpoint_node": int(levels.argmax() if gone[entry] else np.count_nonzero(~gone[:entry])),
            # hnswlib draws the new nodes' levels afresh from this, and so would give each change the same ones.
            "seed": int(np.random.default_rng(state["seed"]).integers(1 << 31)),
        }
        return type(self)(hnswlib.Index(params=state), vectors)._add(added, control)

    def _add(self, labels: Ints, control: Control) -> Self:
        shuffled = np.random.default_rng(0).permutation(labels)  # sorted input makes a poor graph
        for done, chunk in _chunks(shuffled):
            control.report(done)
            self._index.add_items(_padded(self._vectors(chunk)), chunk, num_threads=control.threads)
        return self

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        """hnswlib's state as plain arrays, without the vectors, which `restore` computes again."""
        (state,) = self._index.__getstate__()
        records = state["data_level0"].reshape(len(self), -1)
        settings = {name: value for name, value in state.items() if not isinstance(value, np.ndarray)}
        return {
            f"{prefix}settings": np.frombuffer(json.dumps(settings).encode(), np.uint8),
            f"{prefix}labels": records[:, state["label_offset"] :].copy().view(np.int64).ravel(),
            f"{prefix}links": records[:, : state["offset_data"]].copy(),
            f"{prefix}levels": state["element_levels"],
            f"{prefix}upper_links": state["link_lists"],
        }

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]], vectors: Vectors, prefix: str) -> Self:
        """The graph that `arrays` came from, under names that start with `prefix`."""
        state = json.loads(arrays[f"{prefix}settings"].tobytes())
        labels = arrays[f"{prefix}labels"]
        data, label = state["offset_data"], state["label_offset"]
        records = np.empty((len(labels), state["size_data_per_element"]), np.int8)
        records[:, :data] = arrays[f"{prefix}links"]
        records[:, label:] = labels[:, np.newaxis].view(np.int8)
        for _, rows in _chunks(np.arange(len(labels))):
            records[rows, data:label] = _padded(vectors(labels[rows])).view(np.int8)
        state |= {
            "data_level0": records.ravel(),
            "label_lookup_external": labels,
            "label_lookup_internal": np.arange(len(labels)),
            "element_levels": arrays[f"{prefix}levels"],
            "link_lists": arrays[f"{prefix}upper_links"],
        }
        return cls(hnswlib.Index(params=state), vectors)

    def __len__(self) -> int:
        return int(self._index.element_count)

    @property
    def nbytes(self) -> int:
        return Shape(self._index.M, self._index.ef_construction).nbytes(len(self), self._index.dim)

    def nearest(self, queries: Points, count: int, threads: int = 1) -> Ints:
        """As `Scan.nearest`, from a search whose breadth (hnswlib's ef) is `count`."""
        padded = _padded(queries)
        if padded.shape[1] != self._index.dim or not np.isfinite(padded).all():  # hnswlib checks neither
            raise ValueError(f"A graph of {self._index.dim} dimensions needs finite queries of that size.")
        try:
            labels: NDArray[np.uint64] = self._index.knn_query(padded, min(count, len(self)), threads)[0]
        except RuntimeError:  # some search could reach fewer than `count` vectors, which fails the whole batch
            return Scan(np.sort(self._index.get_ids_list()), self._vectors).nearest(queries, count)
        return labels.view(np.int64)


def first_copies(labels: Ints, vectors: Vectors, control: Control) -> Ints:
    """For each label, the first one whose vector is the same in float32. Copies cut an hnswlib graph to pieces."""
    hashes: list[int] = []
    for done, chunk in _chunks(labels):
        control.report(done)
        hashes += [hash(row.tobytes()) for row in vectors(chunk).astype(np.float32) + 0.0]  # -0.0 + 0.0 is 0.0
    _, first, copy_of = np.unique(np.array(hashes, np.int64), return_index=True, return_inverse=True)
    return labels[first[copy_of]]


def _without(gone: Bools, nodes: Ints, lists: NDArray[np.int32], stored: NDArray[np.float32]) -> NDArray[np.int32]:
    """A layer's link lists, each a count and then that many nodes, with the nodes numbered as if none were `gone`."""
    places = np.full(len(gone) + 1, -1)
    places[nodes] = np.arange(len(nodes))
    links = places[np.where(np.arange(lists.shape[1] - 1) < lists[:, :1], lists[:, 1:], -1)]
    bypass(links, gone[nodes], lambda some: stored[nodes[some]])
    numbers = np.append((np.cumsum(~gone) - 1)[nodes], 0)
    return np.column_stack([(links >= 0).sum(axis=1), numbers[links]]).astype(np.int32)


def _chunks(labels: Ints) -> Iterator[tuple[float, Ints]]:
    """Pieces of `labels`, each with the share that came before it."""
    for start in range(0, len(labels), _CHUNK):
        yield start / len(labels), labels[start : start + _CHUNK]


def _width(d: int) -> int:
    """hnswlib uses its widest instructions unless d is a multiple of 4 and not of 16, which one zero cures."""
    return d + 1 if d > 16 and d % 4 == 0 and d % 16 else d


def _padded(vectors: Points) -> NDArray[np.float32]:
    m, d = vectors.shape
    if _width(d) == d:
        return np.ascontiguousarray(vectors, np.float32)
    padded = np.zeros((m, d + 1), np.float32)
    padded[:, :d] = vectors
    return padded
