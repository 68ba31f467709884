"""Seeded random tables, saved by pandas in many ways, are read exactly or asked about. None is misread."""

import numpy as np
import pandas as pd

from nearspan.formats import AmbiguousFile, UnreadableFile

TABLES = 1_500


def random_table(random):
    n, d = random.choice([1, 2, 3, 5, 12]), random.choice([2, 3, 4, 9])
    values = random.choice([1e-3, 1, 5e3]) * (
        random.normal(size=(n, d)) if random.random() < 0.5 else random.random((n, d))
    )
    values = values.round(random.choice([0, 2, 3, 17])) if np.abs(values).max() > 1 else values
    if random.random() < 0.3:
        values[random.random((n, d)) < 0.2] = np.nan
        values[random.integers(n), np.isnan(values).all(axis=0)] = 0.5
        values[np.isnan(values).all(axis=1), random.integers(d)] = 0.25
    labels = [f"{random.choice(['rock', 'red tile ', 'a,b', 'x;y'])}{row}" for row in range(n)]
    names = [400 + 25 * column for column in range(d)] if random.random() < 0.4 else [f"band {c}" for c in range(d)]
    labelled, headed = random.random() < 0.6, random.random() < 0.7
    separator, mark = [(",", "."), (";", ","), ("\t", "."), ("\t", ",")][random.integers(4)]
    frame = pd.DataFrame(values, pd.Index(labels, name=random.choice(["name", "Probe", ""])), names)
    text = frame.to_csv(sep=separator, decimal=mark, index=labelled, header=headed, na_rep=random.choice(["", "NA"]))
    return text, values, tuple(labels) if labelled else None


def test_no_table_is_misread(write, vectors):
    random, asked, misread = np.random.default_rng(0), 0, []
    for _ in range(TABLES):
        text, values, labels = random_table(random)
        try:
            table = vectors(write(text))
        except (AmbiguousFile, UnreadableFile):
            asked += 1
            continue
        if table.labels != labels or not np.array_equal(table.values, values, equal_nan=True):
            misread.append(text)
    assert misread == []
    assert asked < TABLES / 3
