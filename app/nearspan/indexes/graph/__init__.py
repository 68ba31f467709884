"""Shared hnswlib graphs over the points: any family and k on millions of points, without a proof."""

from nearspan.indexes.graph.structure import Graph

__all__ = ["Graph"]
