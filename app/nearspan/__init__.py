"""Nearest induced subspace, flat, simplex and cone queries, with proofs."""

from nearspan.control import Cancel
from nearspan.errors import NearspanError
from nearspan.fits import Fits
from nearspan.index import Index

__all__ = ["Cancel", "Fits", "Index", "NearspanError"]
