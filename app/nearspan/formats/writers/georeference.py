"""A cube's place on the ground, in the terms of ENVI or of GeoTIFF. GDAL translates between the two."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nearspan.errors import InvalidOption
from nearspan.formats.model import Image

_ONE_PIXEL = {"samples": 1, "lines": 1, "bands": 1, "data type": 1, "interleave": "bsq", "byte order": 0}
_PLACING = ("map info", "projection info", "coordinate system string", "geo points")


def check_geotiff() -> None:
    if find_spec("rasterio") is None:
        raise InvalidOption("GeoTIFF maps need rasterio. Install nearspan[images], or write ENVI maps.")


@contextmanager
def gdal() -> Iterator[Any]:
    """rasterio, with a small cache and no sidecar files."""
    import rasterio

    with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=16 << 20, GDAL_PAM_ENABLED=False):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield rasterio


def envi_header(fields: Mapping[str, object]) -> bytes:
    return "".join(["ENVI\n", *(f"{name} = {one_line(str(value))}\n" for name, value in fields.items())]).encode()


def one_line(text: str) -> str:
    """With a space for each run of control characters and spaces."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def envi_fields(image: Image) -> Mapping[str, str]:
    """The fields of an ENVI header that place the image."""
    if image.transform is None:
        return image.map_fields
    with gdal() as rasterio, tempfile.TemporaryDirectory() as folder:
        place = geotiff_keywords(image)
        rasterio.open(Path(folder, "place.img"), "w", "ENVI", 1, 1, 1, dtype="uint8", **place).close()
        lines = (line.partition("=") for line in Path(folder, "place.hdr").read_text(errors="replace").splitlines())
        return {name.strip(): value.strip() for name, _, value in lines if name.strip() in _PLACING}


def geotiff_keywords(image: Image) -> dict[str, Any]:
    """The keywords of `rasterio.open` that place the image."""
    with gdal() as rasterio:
        if image.transform is not None:
            return {"crs": image.crs, "transform": rasterio.Affine(*image.transform)}
        placing = {name: value for name, value in image.map_fields.items() if name in _PLACING}
        if not placing:
            return {}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "place.img").write_bytes(bytes(16))
            Path(folder, "place.hdr").write_bytes(envi_header(_ONE_PIXEL | placing))
            with rasterio.open(Path(folder, "place.img"), driver="ENVI") as place:
                points, crs = place.gcps
                if points and place.transform.is_identity:
                    return {"gcps": points, "crs": crs or place.crs or "EPSG:4326"}  # ENVI's are latitude and longitude
                return {"crs": place.crs, "transform": place.transform}
