"""The names of a point set: finding points by label, and their groups."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Ints
from nearspan.core.options import PointName, QueryOptions
from nearspan.errors import InvalidOption
from nearspan.library.inputs import Names


class Catalog:
    def __init__(self, n: int, labels: Names | None, groups: Names | None) -> None:
        self.n = n
        self.labels = labels
        self.groups = groups
        self.group_names = None if groups is None else tuple(dict.fromkeys(groups))

    @cached_property
    def padded_labels(self) -> NDArray[np.object_]:
        """The labels and then None, which the padding index -1 picks."""
        return np.array([*(self.labels or ()), None], object)

    @cached_property
    def group_numbers(self) -> Ints:
        numbers = {name: number for number, name in enumerate(self.group_names or ())}
        return np.array([numbers[name] for name in self.groups or ()], np.int64)

    @cached_property
    def _holders(self) -> dict[str, list[int]]:
        holders: dict[str, list[int]] = {}
        for position, label in enumerate(self.labels or ()):
            holders.setdefault(label, []).append(position)
        return holders

    def find(self, name: PointName, option: str) -> list[int]:
        """The positions of the points that `name` means."""
        if not isinstance(name, str):
            if not 0 <= name < self.n:
                raise InvalidOption(f"{option}: there is no point {name}. Indices run from 0 to {self.n - 1}.")
            return [name]
        if self.labels is None:
            raise InvalidOption(f"{option}: the points have no labels, so name them by index and not {name!r}.")
        if name not in self._holders:
            close = get_close_matches(name, self.labels[:10_000], 1)
            hint = f"Did you mean {close[0]!r}?" if close else "Name it by one of the labels, or by index."
            raise InvalidOption(f"{option}: no point is labelled {name!r}. {hint}")
        return self._holders[name]

    def find_each(self, names: Sequence[PointName], option: str) -> Ints:
        """The one point that each name means."""
        positions = []
        for name in names:
            found = self.find(name, option)
            if len(found) > 1:
                raise InvalidOption(
                    f"{option}: {len(found)} points are labelled {name!r}, such as {found[0]} and {found[1]}. "
                    "Name the one you mean by index."
                )
            positions += found
        return np.array(positions, np.int64)

    def constraints(self, options: QueryOptions) -> tuple[Bools | None, Ints, Ints | None]:
        """Which points are allowed, which are included, and the groups that may each give one point."""
        include = self.find_each(options.include or (), "include")
        allowed = groups = None
        if len(include):
            include = np.unique(include)
            if len(include) > options.k:
                raise InvalidOption(f"include names {len(include)} points, but k is {options.k}. Raise k.")
        if options.exclude:
            allowed = np.ones(self.n, np.bool_)
            allowed[[position for name in options.exclude for position in self.find(name, "exclude")]] = False
            if not allowed[include].all():
                clash = include[~allowed[include]][0]
                raise InvalidOption(f"Point {clash} is in both include and exclude. Take it out of one.")
        if options.one_per_group:
            if self.groups is None:
                raise InvalidOption(
                    "one_per_group needs groups, and these points have none. Give them with the points."
                )
            groups = self.group_numbers
            if len(set(groups[include])) < len(include):
                raise InvalidOption("include names two points of one group, which one_per_group forbids. Drop one.")
        return allowed, include, groups
