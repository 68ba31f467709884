"""The units of physical axes, and the headings that name them."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    symbol: str
    quantity: str
    size: float


_SPELLINGS = {  # in lower case, with u for micro
    Unit("Å", "wavelength", 0.1): "å|a|angstroms?|ångströms?",
    Unit("nm", "wavelength", 1.0): "nm|nanomet(er|re)s?",
    Unit("µm", "wavelength", 1e3): "um|microns?|micromet(er|re)s?",
    Unit("mm", "wavelength", 1e6): "mm|millimet(er|re)s?",
    Unit("cm", "wavelength", 1e7): "cm|centimet(er|re)s?",
    Unit("m", "wavelength", 1e9): "m|met(er|re)s?",
    Unit("eV", "energy", 1.0): "ev|electron ?volts?",
    Unit("keV", "energy", 1e3): "kev",
    Unit("cm-1", "wavenumber", 1.0): r"cm\^?-1|cm⁻¹|1/cm|wave ?numbers?",
    Unit("Hz", "frequency", 1.0): "hz|hertz",
    Unit("kHz", "frequency", 1e3): "khz",
    Unit("MHz", "frequency", 1e6): "mhz",
    Unit("GHz", "frequency", 1e9): "ghz",
    Unit("THz", "frequency", 1e12): "thz",
    Unit("m/z", "mass", 1.0): "m/?z",
    Unit("degrees", "angle", 1.0): "°|deg(rees?)?",
}
_UNIT = re.compile("|".join(f"(?P<u{place}>{words})" for place, words in enumerate(_SPELLINGS.values())))
_UNITS = {f"u{place}": unit for place, unit in enumerate(_SPELLINGS)}
_QUANTITIES = {
    "wavenumber": r"wave ?number|raman",
    "wavelength": r"wave ?length|wvl|wl\b|lambda|λ",
    "energy": "energ",
    "frequency": "freq",
    "angle": "2 ?theta",
}


def read_unit(text: str) -> Unit | None:
    """The unit that all of `text` spells."""
    if text == "MeV":  # only its capital tells it from meV
        return Unit(text, "energy", 1e6)
    if text == "meV":
        return Unit(text, "energy", 1e-3)
    found = _UNIT.fullmatch(text.strip().casefold().replace("μ", "u"))
    return _UNITS[found.lastgroup] if found and found.lastgroup else None


def read_heading(heading: str) -> tuple[str | None, Unit | None]:
    """What a heading such as `Energy (keV)` measures, and in which unit, as far as it says."""
    words = re.findall(r"1/cm|m/z|[^\s_./,()\[\]]+", heading[:100])
    unit = read_unit(words[-1]) if words else None
    if unit is not None:
        return unit.quantity, unit
    text = heading.casefold()
    return next((quantity for quantity, start in _QUANTITIES.items() if re.match(start, text)), None), None
