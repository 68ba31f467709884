"""`nearspan fit`: points and vectors from files, answers to the screen or to files."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from nearspan import formats
from nearspan.cli import display, inputs
from nearspan.cli.flags import Flags, with_flags
from nearspan.cli.outputs import Outputs
from nearspan.cli.run import Run
from nearspan.core.options import FOR_EACH_POINT, MAX_K, Family, IndexOptions, QueryOptions, parse
from nearspan.errors import InvalidOption, spell
from nearspan.formats import Reading, ReadOptions, Table
from nearspan.formats.model import Layout
from nearspan.formats.scale import needs_scale_check
from nearspan.library.index import Index
from nearspan.library.memory import build_for_one_vector

_WHAT, _QUERY, _OUTPUT, _INDEX, _POINTS, _VECTORS = map(
    Group.create_ordered, ("Input", "Query", "Output", "Index", "Reading POINTS", "Reading VECTORS")
)
QUERY = Flags(QueryOptions, _QUERY)
BUILD = Flags(IndexOptions, _INDEX, without=("family", "k"))
POINTS = Flags(ReadOptions, _POINTS, "points_")
VECTORS = Flags(ReadOptions, _VECTORS, "vectors_", without=("drop_missing", "categories"))


@with_flags(QUERY, BUILD, POINTS, VECTORS)
def fit(
    points: Annotated[Path, Parameter(group=_WHAT)],
    vectors: Annotated[Path | None, Parameter(group=_WHAT)] = None,
    /,
    *,
    target: Annotated[list[str] | None, Parameter(group=_WHAT)] = None,
    members: Annotated[list[str] | None, Parameter(group=_WHAT)] = None,
    layout: Annotated[Layout | None, Parameter(group=_WHAT)] = None,
    family: Annotated[Family | None, Parameter(group=_QUERY)] = None,
    select: Annotated[int | None, Parameter(group=_QUERY)] = None,
    output: Annotated[list[Path] | None, Parameter(alias="-o", group=_OUTPUT, allow_leading_hyphen=True)] = None,
    plot: Annotated[Path | None, Parameter(group=_OUTPUT)] = None,
    wide: Annotated[bool, Parameter(group=_OUTPUT, show_default=False)] = False,
    shade_normalise: Annotated[bool, Parameter(alias="--shade-normalize", group=_OUTPUT, show_default=False)] = False,
    quiet: Annotated[bool, Parameter(alias="-q", group=_OUTPUT, show_default=False)] = False,
    save_index: Annotated[Path | None, Parameter(group=_INDEX)] = None,
    memory_limit: Annotated[float | None, Parameter(group=_INDEX)] = None,
    threads: Annotated[int | None, Parameter(group=_INDEX)] = None,
    **flags: Any,
) -> None:
    """Fit each vector by at most k of the points.

    Args:
        points: A file of points (CSV or other text, xlsx, Parquet, JSON, npy, npz, .mat, ENVI), or a saved index.
        vectors: A file of vectors in any of those formats, or an image cube.
        target: In place of VECTORS: this column of POINTS is the vector, and the other columns are the points.
        members: In place of VECTORS: fit each of these points (labels, indices, or all) by the others.
        layout: The layout of both files, where the flags below do not say.
        family: The weights are free (subspace), sum to 1 (flat), are not negative (cone), or both (simplex).
        select: First select at most this many points for all the vectors together, by aic. Then fit each by those.
        output: Write a .csv, .parquet or .npz file, or - for CSV on standard output. For a cube, .tif or .hdr maps.
        plot: Draw the first fits, or a cube's fraction maps, to a .png, .svg or .pdf file.
        wide: In a CSV or Parquet table, give a column of weights to each point that any vector uses.
        shade_normalise: Rescale a cube's fraction maps to add up to 1 without the origin.
        quiet: Show neither progress nor how the files were read.
        save_index: Save the built index, to give as POINTS next time.
        memory_limit: The most gigabytes that the index may take, in place of 8 GiB.
        threads: By default, the cores that this process may use.
    """
    outputs = Outputs.choose(output or [], plot, save_index, wide, shade_normalise)
    words = [*(flags.get("dimension_weights") or ()), *filter(None, map(flags.get, FOR_EACH_POINT))]
    weights_files = [Path(word) for word in words if os.path.isfile(word)]  # noqa: PTH113
    outputs.check([points, *filter(None, [vectors]), *weights_files])
    sources = sum(each is not None for each in (vectors, target, members))
    only_saves = save_index is not None and not (sources or output or plot)
    saved = inputs.is_saved_index(points)
    if sources != 1 and not only_saves:
        raise InvalidOption("Say what to fit by one of VECTORS, --target and --members.")
    if vectors is None and VECTORS.given(flags):
        raise InvalidOption("The --vectors-* flags need a VECTORS file. Leave them out.")
    if saved and (target or POINTS.given(flags) or BUILD.given(flags)):
        raise InvalidOption(f"{points} is a saved index, to which --target, --kind and --points-* do not apply.")
    if not (only_saves or saved) and (family is None or flags.get("k") is None):
        raise InvalidOption("Give -k, the most points in a fit, and --family: subspace, flat, simplex or cone.")
    if select is not None and not (vectors or target):
        raise InvalidOption("--select chooses points for VECTORS or for --target. Give one, or leave it out.")
    if select is not None and not 1 <= select <= MAX_K:
        raise InvalidOption(f"--select takes the most points to select, from 1 to {MAX_K}.")
    _check_before_building(flags)
    tell = (lambda text: None) if quiet else display.tell

    with display.progress_bar(not quiet) as bar:
        table: Table | None = None
        if saved:
            index = Index.load(points)
            first, rest = _start_reading(vectors, flags, layout, index.points.shape[1])
        else:
            table, targets = _read_points(points, POINTS.parse(flags, layout=layout), target, family)
            _describe(points, table.reading, "point", POINTS, tell)
            first, rest = (targets, ()) if targets else _start_reading(vectors, flags, layout, table.reading.d)
            build = _build_options(flags, family, memory_limit)
            is_lone = first is not None and first.done == 1 and len(first.values) == 1 and save_index is None
            if is_lone and not build:
                build = build_for_one_vector(len(table.values), table.values.shape[1], flags["k"])
            names = (table.labels, table.groups, table.dimensions)
            index = Index(table.values, *names, threads=threads, progress=partial(bar, "Building"), **build)
        if save_index is not None:
            index.save(save_index)
        if not only_saves:
            family = family or index.options.family
            options = _query_options(flags, index) | {"family": family, "threads": threads}
            if first is not None and needs_scale_check(family, [each.reading for each in (table, first) if each]):
                sample = first if vectors is None or first.done == 1 else _sample(vectors, flags, layout)
                inputs.check_sizes(index, table, sample, options, one_file=vectors is None)
            run = Run(index, options, outputs, bar)
            if first is not None and select is not None:
                run.select(select, first, partial(_read_again, vectors, flags, layout, first), table)
            if first is not None:
                run.fit_vectors(chain([first], rest), table)
            else:
                run.fit_members(members or ())
            if vectors is not None and run.reading is not None:
                _describe(vectors, run.reading, "vector", VECTORS, tell)
            for note in run.notes:
                tell(note)
            tell(display.summary(run.statuses, run.seconds))
    if outputs.files:
        tell(f"Wrote {', '.join(map(str, outputs.files))}.")


def _check_before_building(flags: dict[str, Any]) -> None:
    """Building can take long, so the query options that need no points are checked first."""
    if flags.get("k") is not None:
        given = {name: value for name, value in QUERY.given(flags).items() if name not in FOR_EACH_POINT}
        parse(QueryOptions, {name: value for name, value in given.items() if not isinstance(value, list)})


def _build_options(flags: dict[str, Any], family: Family | None, gigabytes: float | None) -> dict[str, Any]:
    options = BUILD.given(flags)
    if gigabytes is not None:
        options["memory_limit"] = gigabytes * 1e9
    if options.get("kind") == "induced":
        options |= {"family": family, "k": flags.get("k")}
    return options


def _read_points(
    path: Path, options: ReadOptions, targets: list[str] | None, family: Family | None
) -> tuple[Table, Table | None]:
    with POINTS.wording():
        if targets:
            return formats.read_points_and_targets(formats.local_source(path), options, targets, family)
        return formats.read_points(formats.local_source(path), options), None


def _start_reading(
    path: Path | None, flags: dict[str, Any], layout: Layout | None, d: int
) -> tuple[Table | None, Iterable[Table]]:
    """The vectors' first chunk, read now so that a question about the file comes before a long build, and the rest."""
    if path is None:
        return None, ()
    chunks = inputs.stream(path, VECTORS.parse(flags, layout=layout), VECTORS, d)
    return next(chunks), chunks


def _read_again(path: Path | None, flags: dict[str, Any], layout: Layout | None, first: Table) -> Iterable[Table]:
    if path is None or first.done == 1:
        return [first]
    return inputs.stream(path, VECTORS.parse(flags, layout=layout), VECTORS, first.values.shape[1])


def _sample(path: Path, flags: dict[str, Any], layout: Layout | None) -> Table:
    with VECTORS.wording():
        return formats.sample_vectors(formats.local_source(path), VECTORS.parse(flags, layout=layout))


def _describe(path: Path, reading: Reading, noun: str, flags: Flags[Any], tell: Callable[[str], None]) -> None:
    for line in display.describe(path.name, reading, noun):
        tell(spell(line, flags.flag))


def _query_options(flags: dict[str, Any], index: Index) -> dict[str, Any]:
    options: dict[str, Any] = ({} if index.options.k is None else {"k": index.options.k}) | QUERY.given(flags)
    for name in {"include", "exclude", "only"} & set(options):
        options[name] = inputs.point_names(options[name], index)
    for name in {"only_groups", "exclude_groups"} & set(options):
        options[name] = inputs.split_names(options[name], set(index.groups or ()))
    if "dimension_weights" in options:
        by_name = options.get("match_by") != "position"
        options["dimension_weights"] = inputs.dimension_weights(options["dimension_weights"], index, by_name)
    for name in options.keys() & FOR_EACH_POINT:
        options[name] = inputs.weight_bounds(options[name], index, name)
    parse(QueryOptions, options)
    return options
