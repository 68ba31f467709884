"""The names of a point set: finding points by label, and their groups."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Ints
from nearspan.core.names import Names, as_names, closest, quoted
from nearspan.core.options import PointName, SetOptions
from nearspan.errors import InvalidOption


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
                raise InvalidOption(f"`{option}`: there is no point {name}. Indices run from 0 to {self.n - 1}.")
            return [name]
        if self.labels is None:
            raise InvalidOption(f"`{option}`: the points have no labels, so name them by index and not {quoted(name)}.")
        label = name if name in self._holders else as_names([name])[0]
        if label not in self._holders:
            close = closest(name, self.labels)
            hint = f"Did you mean {quoted(close)}?" if close else "Name it by one of the labels, or by index."
            raise InvalidOption(f"`{option}`: no point is labelled {quoted(name)}. {hint}")
        return self._holders[label]

    def find_each(self, names: Sequence[PointName], option: str) -> Ints:
        """The one point that each name means."""
        positions = []
        for name in names:
            found = self.find(name, option)
            if len(found) > 1:
                raise InvalidOption(
                    f"`{option}`: {len(found)} points are labelled {quoted(str(name))}, "
                    f"such as {found[0]} and {found[1]}. Name the one you mean by index."
                )
            positions += found
        return np.array(positions, np.int64)

    def named(self, names: Sequence[PointName], option: str) -> Bools:
        named = np.zeros(self.n, np.bool_)
        named[[position for name in dict.fromkeys(names) for position in self.find(name, option)]] = True
        return named

    def _in_groups(self, names: Sequence[str], option: str) -> Bools:
        if self.group_names is None:
            raise InvalidOption(f"`{option}` needs groups, and these points have none. Give them with the points.")
        names = as_names(names)
        known, named = set(self.group_names), set(names)
        for name in names:
            if name not in known:
                close = closest(name, self.group_names)
                some = ", ".join(map(quoted, self.group_names[:8])) + (" and more" if len(known) > 8 else "")
                hint = f"Did you mean {quoted(close)}?" if close else f"The groups are {some}."
                raise InvalidOption(f"`{option}`: there is no group {quoted(name)}. {hint}")
        return np.array([name in named for name in self.group_names])[self.group_numbers]

    def _restrictions(self, options: SetOptions) -> Iterator[tuple[str, Bools]]:
        """Each option in use that rules points out, and the points that it admits. An empty `only` admits none."""
        if options.exclude:
            yield "exclude", ~self.named(options.exclude, "exclude")
        if options.only is not None:
            yield "only", self.named(options.only, "only")
        if options.exclude_groups:
            yield "exclude_groups", ~self._in_groups(options.exclude_groups, "exclude_groups")
        if options.only_groups is not None:
            yield "only_groups", self._in_groups(options.only_groups, "only_groups")

    def ambiguities(self, options: SetOptions, members: Sequence[PointName] | None = None) -> Iterator[str]:
        """A note for each option in which an integer, which is a position, is also another point's label."""
        if self.labels is None:
            return
        lists = {"include": options.include, "exclude": options.exclude, "only": options.only, "members": members}
        for option, names in lists.items():
            for name in names or ():
                if isinstance(name, int) and self.labels[name] != str(name) and str(name) in self._holders:
                    yield (
                        f"In {option}, {name} is taken as a position, that of {quoted(self.labels[name])}. "
                        f"For the point labelled '{name}', give it as text."
                    )
                    break

    def constraints(self, options: SetOptions) -> tuple[Bools | None, Ints, Ints | None]:
        """Which points are allowed, which are included, and the groups that may each give one point."""
        include, allowed, groups = np.empty(0, np.int64), None, None
        if options.include:
            include = np.unique(self.find_each(options.include, "include"))
            if len(include) > options.k:
                raise InvalidOption(f"`include` names {len(include)} points, but `k` is {options.k}. Raise it.")
        for option, admitted in self._restrictions(options):
            if not admitted[include].all():
                clash = include[~admitted[include]][0]
                if option.startswith("only"):
                    raise InvalidOption(
                        f"Point {clash} is in `include` but not in `{option}`. Add it, or leave it out."
                    )
                raise InvalidOption(f"Point {clash} is in both `include` and `{option}`. Take it out of one.")
            allowed = admitted if allowed is None else allowed & admitted
        if options.one_per_group:
            if self.groups is None:
                raise InvalidOption(
                    "`one_per_group` needs groups, and these points have none. Give them with the points."
                )
            groups = self.group_numbers
            if len(set(groups[include])) < len(include):
                raise InvalidOption("`include` names two points of one group, which `one_per_group` forbids. Drop one.")
        return allowed, include, groups
