"""What kind of file a source is, and the files that belong beside a local one."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from nearspan.formats.errors import UnreadableFile
from nearspan.formats.model import Format, Source

_SIGNATURES: dict[bytes, Format] = {b"\x93NUMPY": "npy", b"PAR1": "parquet", b"MATLAB 5": "mat", b"MATLAB 7": "mat"}
_EXTENSIONS: dict[str, Format] = {
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".parquet": "parquet",
    ".npy": "npy",
    ".npz": "npz",
    ".mat": "mat",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}
_ENVI_EXTENSIONS = ("", ".sli", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".lib")
_NEVER_ENVI = (*_EXTENSIONS, ".csv", ".tsv", ".txt")


def local_source(path: Path) -> Source:
    """A file on this computer, with its ENVI header and a library's CSV of groups. `path` may be the header."""
    if not path.is_file():
        cause = "is a folder or a pipe, not a file" if path.exists() else "does not exist"
        raise UnreadableFile(f"{path} {cause}. Give the path of a file.")
    header: Path | None = None
    if path.suffix.lower() == ".hdr":
        header, data = path, _beside(path.with_suffix(""), _ENVI_EXTENSIONS)
        if data is None:
            raise UnreadableFile(f"{path.name} is an ENVI header, and its data file is not beside it. Give that file.")
        path = data
    elif path.suffix.lower() not in _NEVER_ENVI:
        header = _beside(path, [".hdr"]) or _beside(path.with_suffix(""), [".hdr"])
    if header is None:
        return Source(path, path.name)
    groups = _beside(path.with_suffix(""), [".csv"]) or _beside(path, [".csv"])
    is_library = groups is not None and re.search(rb"(?i)file type\s*=.*spectral library", header.read_bytes())
    return Source(path, path.name, header, groups if is_library else None)


def _beside(stem: Path, extensions: Sequence[str]) -> Path | None:
    paths = (stem.with_name(stem.name + spelt) for extension in extensions for spelt in (extension, extension.upper()))
    return next((path for path in paths if path.is_file()), None)


def detect(source: Source) -> Format:
    """The format, by the file's first bytes and then by its name."""
    with source.path.open("rb") as file:
        start = file.read(64)
    extension = Path(source.name).suffix.lower()
    if not start:
        raise UnreadableFile("The file is empty. Export or copy it again.")
    if source.envi_header is not None:
        return "envi"
    for signature, found in _SIGNATURES.items():
        if start.startswith(signature) and (found != "parquet" or start[4:5] == b"\x15" or extension == ".parquet"):
            return found
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(source.path) as archive:
            members = archive.namelist()
        if "xl/workbook.xml" in members:
            return "xlsx"
        if any(member.endswith(".npy") for member in members):
            return "npz"
        raise UnreadableFile("This zip archive is neither xlsx nor npz. Unpack it, or save the table as xlsx or CSV.")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnreadableFile("This is an old or password-protected Excel workbook. Save it as plain xlsx or CSV.")
    if start.split()[:1] == [b"ENVI"] or extension in (".sli", ".bsq", ".bil", ".bip", ".img"):
        raise UnreadableFile(
            "ENVI data comes as two files. Give the data file, with its .hdr beside it or as envi_header."
        )
    named = _EXTENSIONS.get(extension)
    if named not in (None, "json", "mat"):
        raise UnreadableFile(f"The file does not start as {named} files do. Save it again, or correct its extension.")
    return named or ("json" if not extension and start.lstrip()[:1] in (b"[", b"{") else "delimited")
