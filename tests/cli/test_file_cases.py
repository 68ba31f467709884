"""Small files of kinds that are easily misread, each with the fit that its owner means.

In `expected.json`, `fit` is the first vector's weights by label, to `within` of the largest. The command must refuse
with the word `asks`, and give that fit with the arguments in `cure`. Its notes must hold the word `says`.
"""

import csv
import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(__file__).parents[1] / "cases" / "files"
CASES = json.loads((FOLDER / "expected.json").read_text())


def check(run, case):
    command = f"fit {case['args']} -o -"
    if "asks" in case:
        with pytest.raises(SystemExit, match=f"(?i){case['asks']}"):
            run(command)
        if "cure" not in case:
            return
    printed = run(f"{command} {case.get('cure', '')}")
    first, *_, last = 2 * list(csv.DictReader(printed.out.splitlines()))
    room = case.get("within", 0.005) * max(map(abs, case["fit"].values()))
    assert {first[f"label_{j}"]: float(first[f"weight_{j}"]) for j in (1, 2)} == pytest.approx(case["fit"], abs=room)
    assert last["status"] == case.get("last_status", "optimal")
    assert case.get("says", "") in printed.err.lower()


@pytest.mark.parametrize("name", CASES)
def test_a_file_gives_the_fit_that_was_meant(name, run, monkeypatch):
    monkeypatch.chdir(FOLDER / name)
    check(run, CASES[name])


CHANNELS = list(product(["C>A", "C>G", "C>T", "T>A", "T>C", "T>G"], "ACGT", "ACGT"))
JOINED = {"Type": [f"{left}[{change}]{right}" for change, left, right in CHANNELS]}
SPLIT = {
    "Mutation type": [change for change, _, _ in CHANNELS],
    "Trinucleotide": [left + change[0] + right for change, left, right in CHANNELS],
}
SIGNATURES = dict(zip(["S1", "S2", "S3", "S4"], np.random.default_rng(0).dirichlet(np.ones(96), 4), strict=True))
COUNTS = np.round(60_000 * SIGNATURES["S2"] + 20_000 * SIGNATURES["S4"]).astype(int)


@pytest.mark.parametrize(
    ("signatures", "tumour", "case"),
    [
        (JOINED, SPLIT | {"T": COUNTS}, {}),
        (SPLIT | JOINED, JOINED | {"T": COUNTS}, {}),
        (JOINED, JOINED | {"T": COUNTS, "note": "checked"}, {}),
        ({}, JOINED | {"T": COUNTS}, {"says": "position"}),
        (
            JOINED,
            JOINED | {"T": [f"{count:,}".replace(",", ".") for count in COUNTS]},
            {"asks": "decimal", "cure": "--vectors-decimal-mark comma"},
        ),
    ],
)
def test_mutation_channels_as_each_tool_names_them(signatures, tumour, case, run):
    pd.DataFrame(signatures | SIGNATURES).to_csv("s.tsv", sep="\t", index=False)
    pd.DataFrame(tumour).iloc[:: -1 if signatures else 1].to_csv("t.tsv", sep="\t", index=False)
    check(run, {"args": "s.tsv t.tsv --layout columns -k 2 --family cone", "fit": {"S2": 60_000, "S4": 20_000}} | case)
