"""Pairing the vectors' dimensions with the points': by their names, by resampling, or by position."""

from nearspan.library.pairing.rules import Pairing, match, pair

__all__ = ["Pairing", "match", "pair"]
