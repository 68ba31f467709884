"""One run of `fit`: the vectors go through the index in chunks, and on to each output."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nearspan.cli import display, inputs
from nearspan.cli.outputs import Outputs
from nearspan.cli.overview import Overview
from nearspan.core.arrays import Points
from nearspan.core.fits import Fits, row_blocks
from nearspan.core.options import QueryOptions
from nearspan.core.selection import Selection
from nearspan.errors import InvalidOption
from nearspan.formats import Image, Reading, Table, values_per_vector
from nearspan.formats.writers.maps import Maps, band_names, point_bands, too_many_bands
from nearspan.library.first_pass import check_first_pass, first_pass
from nearspan.library.index import Index
from nearspan.library.pairing import pair

_ANSWER_VALUES = 1 << 22


@dataclass
class Run:
    index: Index
    options: dict[str, Any]
    """The keywords of `Index.query`."""
    outputs: Outputs
    bar: display.Bar
    reading: Reading | None = None
    selection: Selection | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    notes: dict[str, None] = field(default_factory=dict)
    """Each once, in order."""
    _maps: Maps | None = None
    _overview: Overview | None = None
    _first: tuple[Points, Points, Fits] | None = None
    """To draw: the points and the first vectors in the dimensions of the fit, and their fits."""
    _done: float = 0.0

    def select(self, k: int, first: Table, read: Callable[[], Iterable[Table]], points: Table | None) -> None:
        """Leave the fits only the at most k points that suit all the vectors. `read` gives their chunks afresh."""
        by_name, began = self.options.get("match_by") != "position", time.perf_counter()

        def chunks() -> Iterator[Points]:
            for table in read():
                self.bar("Selecting", table.done)
                yield inputs.without_dropped(table, points, by_name)[0]

        check_first_pass(self.index, k, self.options)
        dimensions = inputs.without_dropped(first, points, by_name)[1]
        self.selection = first_pass(self.index, chunks, dimensions, k, self.options)
        self.seconds += time.perf_counter() - began
        self.options["only"] = self.selection.indices.tolist()
        self.notes |= dict.fromkeys([*self.selection.notes, display.selected(self.selection, len(self.index))])

    def fit_vectors(self, tables: Iterable[Table], points: Table | None) -> None:
        self._write(self._vector_chunks(tables, points))

    def fit_members(self, words: Sequence[str]) -> None:
        self._write(self._member_chunks(words))

    def _vector_chunks(self, tables: Iterable[Table], points: Table | None) -> Iterator[Fits]:
        match_by = self.options.get("match_by", "name")
        for table in tables:
            if self.reading is None:
                self._prepare_maps(table.image)
            self.reading = table.reading
            values, names = inputs.without_dropped(table, points, match_by != "position")
            before = self._done
            for rows in row_blocks(len(values), 1, self._most_rows()):
                end = before + (table.done - before) * rows.stop / len(values)
                fits = self._query(end, vectors=values[rows], dimensions=names)
                fits = replace(fits, vector_labels=table.labels and table.labels[rows])
                if self._first is None and self.outputs.plot is not None and table.image is None:
                    pairing = pair(self.index.dimensions, names, self.index.points.shape, values.shape, match_by)
                    weights = self.options.get("dimension_weights")
                    paired = pairing.points(self.index.points, None if weights is None else np.array(weights))
                    self._first = paired, pairing.vectors(values[rows]), fits
                yield fits

    def _most_rows(self) -> int:
        """How many vectors' answers to hold at a time."""
        options, groups = QueryOptions.model_construct(**self.options), len(set(self.index.groups or ()))
        return max(_ANSWER_VALUES // values_per_vector(options, self.index.points.shape[1], groups), 1)

    def _member_chunks(self, words: Sequence[str]) -> Iterator[Fits]:
        self._prepare_maps(None)
        labels = self.index.labels
        everyone = list(words) == ["all"] and "all" not in (labels or ())
        members = range(len(self.index)) if everyone else inputs.point_names(words, self.index)
        step = min(inputs.chunk_rows(self.index.points.shape[1]), self._most_rows())
        for start in range(0, len(members), step):
            chunk = list(members[start : start + step])
            fits = self._query((start + len(chunk)) / len(members), members=chunk)
            if self._first is None and self.outputs.plot is not None:
                places = [(labels or ()).index(name) if isinstance(name, str) else name for name in chunk]
                self._first = self.index.points, self.index.points[places], fits
            yield fits if labels else replace(fits, vector_labels=tuple(f"#{member}" for member in chunk))

    def _prepare_maps(self, image: Image | None) -> None:
        outputs = self.outputs
        if outputs.maps and outputs.table is None and self.options.get("uncertainty"):
            raise InvalidOption("Maps do not hold `uncertainty`. Write a table too, as with -o fits.parquet.")
        if image is None and outputs.maps:
            raise InvalidOption("Maps need an image cube as VECTORS. Write a .csv, .parquet or .npz file instead.")
        if image is None or not (outputs.maps or outputs.plot):
            if outputs.shade_normalise:
                raise InvalidOption("--shade-normalise rescales a cube's maps, by -o or --plot. Leave it out.")
            return
        if outputs.maps:
            if (names := band_names(self.index, None if self.selection is None else self.selection.indices)) is None:
                raise too_many_bands()
            self._maps = Maps(image, names, outputs.shade_normalise, outputs.maps.parent)
        if outputs.plot:
            self._overview = Overview(image, point_bands(self.index), self.options["k"], outputs.shade_normalise)

    def _query(self, end: float, **what: Any) -> Fits:
        start, began = self._done, time.perf_counter()
        if not self.statuses:  # the query reports no progress until the search is compiled or loaded
            self.bar("Preparing the search, which is slow only the first time", start)
        fits = self.index.query(
            **what, **self.options, progress=lambda done: self.bar("Fitting", start + done * (end - start))
        )
        self.seconds += time.perf_counter() - began
        self._done = end
        self.notes |= dict.fromkeys(fits.notes)
        names, counts = np.unique(fits.status, return_counts=True)
        self.statuses.update(dict(zip(names.tolist(), counts.tolist(), strict=True)))
        if self._maps is not None:
            self._maps.add(fits)
        if self._overview is not None:
            self._overview.add(fits)
        return fits

    def _write(self, chunks: Iterator[Fits]) -> None:
        outputs = self.outputs
        try:
            outputs.write_table(chunks)
            if outputs.maps and self._maps:
                self._maps.write(outputs.maps)
        finally:
            if self._maps:
                self._maps.close()
        if outputs.plot is not None:
            from nearspan.cli import plots

            self.bar("Drawing", 1.0)
            if self._overview is not None:
                plots.plot_maps(outputs.plot, self._overview, fractions=self.options["family"] == "simplex")
            elif self._first is not None:
                plots.plot_fits(outputs.plot, *self._first, self.statuses.total())
