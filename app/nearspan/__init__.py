"""Nearest induced subspace, flat, simplex and cone queries, with proofs."""

from nearspan.core.control import Cancel
from nearspan.core.dimensions import Dimensions
from nearspan.core.fits import Fits
from nearspan.core.selection import Selection
from nearspan.errors import NearspanError
from nearspan.library.index import Index

__all__ = ["Cancel", "Dimensions", "Fits", "Index", "NearspanError", "Selection"]
