"""Files in, tables out: one reader for uploads, batches and the command line, and the writers of results."""

from nearspan.formats.errors import AmbiguousFile, BadValue, MissingValue, UnreadableFile
from nearspan.formats.model import Image, Reading, ReadLimits, ReadOptions, Source, Table
from nearspan.formats.reader import read_points, read_points_and_targets, read_vectors, sample_vectors, stream_vectors
from nearspan.formats.sources import local_source
from nearspan.formats.writers.results import ResultFormat, write_fits, write_fits_to
from nearspan.formats.writers.shards import load_fits, save_fits, values_per_vector

__all__ = [
    "AmbiguousFile",
    "BadValue",
    "Image",
    "MissingValue",
    "ReadLimits",
    "ReadOptions",
    "Reading",
    "ResultFormat",
    "Source",
    "Table",
    "UnreadableFile",
    "load_fits",
    "local_source",
    "read_points",
    "read_points_and_targets",
    "read_vectors",
    "sample_vectors",
    "save_fits",
    "stream_vectors",
    "values_per_vector",
    "write_fits",
    "write_fits_to",
]
