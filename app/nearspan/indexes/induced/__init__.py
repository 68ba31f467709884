"""The structures of Har-Peled, Indyk and Mahabadi, "Approximate Sparse Linear Regression" (ICALP 2018).

A fit with k points is a base of k - 1 points and one more. With the base projected away, the best last point is a
nearest neighbour among directions, so each base has nearest-neighbour structures of its own, and a query asks all.
"""

from nearspan.indexes.induced.structure import Induced

__all__ = ["Induced"]
