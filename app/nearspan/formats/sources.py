"""What kind of file a source is, and the files that belong beside a local one."""

import codecs
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from nearspan.formats.errors import UnreadableFile
from nearspan.formats.model import Format, Source

_SIGNATURES: dict[bytes, Format] = {b"\x93NUMPY": "npy", b"PAR1": "parquet", b"MATLAB 5": "mat", b"MATLAB 7": "mat"}
_TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
_CONVERT = "Convert it with gdal_translate to GeoTIFF or ENVI if it is an image, or else save its array as npy or CSV."
_UNPACK = "Unpack it first."
_OTHER_FORMATS = (  # their first bytes, their name, and the way to a format that is read
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", _CONVERT),
    (rb"\x89HDF", "an HDF5 or NetCDF-4 file", _CONVERT),
    (rb"\x0e\x03\x13\x01", "an HDF4 file", _CONVERT),
    (rb"GRIB...[\x01\x02]", "a GRIB file", _CONVERT),
    (rb"SIMPLE  = ", "a FITS file", "Read it with astropy, and save its array as npy."),
    (rb"\0\0\0\x0cjP|\xff\x4f\xff\x51", "a JPEG 2000 image", "Convert it with gdal_translate to GeoTIFF."),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "a PNG, JPEG or GIF image", "Convert it with gdal_translate to GeoTIFF."),
    (rb"\s*<VRTDataset", "a GDAL virtual raster", "Convert it with gdal_translate to GeoTIFF."),
    (rb"\xd0\xcf\x11\xe0", "an old or password-protected Excel workbook", "Save it as plain xlsx or CSV."),
    (rb"ARROW1\0|FEA1\0", "an Arrow or Feather file", "Save it as Parquet, with pandas or pyarrow."),
    (rb"SQLite format 3", "an SQLite or GeoPackage database", "Export the table as CSV."),
    (rb"RD[XA][23]\n|X\n\0\0\0", "an R data file", "Save the table with write.csv."),
    (rb"\$FL[23]|<stata_dta>", "an SPSS or Stata file", "Export the table as CSV."),
    (rb"\x80[\x02-\x05]", "a Python pickle", "Save the array as npy or Parquet."),
    (rb"%PDF-", "a PDF document", "Give the table as CSV or xlsx."),
    (rb"\x1f\x8b", "a gzip archive (or an R data file)", _UNPACK),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a", "a compressed archive", _UNPACK),
)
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
_RAW_EXTENSIONS = (".sli", ".bsq", ".bil", ".bip", ".img")
_ENVI_EXTENSIONS = ("", ".sli", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".lib", ".tif", ".tiff")
_CLUTTER = re.compile(r"(\.|~\$).*|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
_NEVER_ENVI = (*_EXTENSIONS, ".csv", ".tsv", ".txt")


def local_source(path: Path) -> Source:
    """A folder, or a file with its ENVI header and a library's CSV of groups. `path` may be the header."""
    if path.is_dir():
        return _folder(path)
    if not path.is_file():
        cause = "is a pipe or a device" if path.exists() else "does not exist"
        raise UnreadableFile(f"{path} {cause}. Give the path of a file or a folder.")
    header: Path | None = None
    if path.suffix.lower() == ".hdr":
        header, data = path, _beside(path.with_suffix(""), _ENVI_EXTENSIONS)
        if data is None:
            raise UnreadableFile(f"{path.name} is an ENVI header, and its data file is not beside it. Give that file.")
        path = data
    elif path.suffix.lower() not in _NEVER_ENVI:
        header = _beside(path, [".hdr"]) or _beside(path.with_suffix(""), [".hdr"])
    if header is None:
        return Source(path, path.name, is_local=True)
    groups = _beside(path.with_suffix(""), [".csv"]) or _beside(path, [".csv"])
    is_library = groups is not None and re.search(rb"(?i)file type\s*=.*spectral library", header.read_bytes())
    return Source(path, path.name, header, groups if is_library else None, is_local=True)


def _folder(path: Path) -> Source:
    files = [each for each in sorted(path.iterdir()) if each.is_file() and not _CLUTTER.fullmatch(each.name)]
    parts = [*map(local_source, files)]
    companions = {each for part in parts for each in (part.envi_header, part.groups_file)}
    parts = [part for file, part in zip(files, parts, strict=True) if file not in companions]
    if not parts:
        raise UnreadableFile(f"The folder {path} holds no files of spectra. Give the folder that they are in.")
    return Source(path, path.resolve().name, is_local=True, parts=tuple(parts))


def _beside(stem: Path, extensions: Sequence[str]) -> Path | None:
    paths = (stem.with_name(stem.name + spelt) for extension in extensions for spelt in (extension, extension.upper()))
    return next((path for path in paths if path.is_file()), None)


def detect(source: Source) -> Format:
    """The format, by the file's first bytes and then by its name."""
    with source.path.open("rb") as file:
        start = file.read(512)
    extension = Path(source.name).suffix.lower()
    if not start:
        raise UnreadableFile("The file is empty. Export or copy it again.")
    if _TIFF.match(start) and (source.envi_header is None or extension not in _RAW_EXTENSIONS):
        return "geotiff"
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
    for pattern, what, cure in _OTHER_FORMATS:
        if re.match(pattern, start, re.DOTALL):
            raise UnreadableFile(f"This is {what}, which nearspan does not read. {cure}")
    if start.removeprefix(codecs.BOM_UTF8).startswith(b"ENVI ASCII Plot File"):
        return "envi_plot"
    if start.split()[:1] == [b"ENVI"] or extension in _RAW_EXTENSIONS:
        raise UnreadableFile(
            "ENVI data comes as two files. Give the data file, with its .hdr beside it or as envi_header."
        )
    named = _EXTENSIONS.get(extension)
    if named not in (None, "json", "mat"):
        raise UnreadableFile(f"The file does not start as {named} files do. Save it again, or correct its extension.")
    if named is None and _is_binary(start):
        raise UnreadableFile(
            "This is a binary file of a kind that nearspan does not read. Export it as text, such as CSV, from the "
            "program that wrote it. If it is ENVI data, give it with its .hdr."
        )
    return named or ("json" if not extension and start.lstrip()[:1] in (b"[", b"{") else "delimited")


def _is_binary(start: bytes) -> bool:
    """Text in any encoding has few control characters."""
    text = start.decode(json.detect_encoding(start), "replace").rstrip("\0") or "\0"
    return 50 * len(re.findall(r"[\0-\x08\x0e-\x19]", text)) > len(text)
