"""Classify digit images by the nearest simplex of each class, beside the nearest neighbour.

A simplex of a few images of one digit also holds the blends of their slants and stroke widths.

    python examples/digits.py              scikit-learn's 8 x 8 digits (pip install scikit-learn)
    python examples/digits.py FILE.npz     arrays `points`, `groups`, `queries` and `query_groups`
"""

import sys

import numpy as np

from nearspan import Index


def classify(images, digits, unknown, k):
    """For each unknown image, the digit that has the nearest simplex of k images. k = 1 is the nearest neighbour."""
    classes = np.unique(digits)
    fits = [Index(images[digits == digit]).query(unknown, k, "simplex", epsilon=0.01) for digit in classes]
    return classes[np.argmin([fit.distance for fit in fits], axis=0)]


def load(path=None):
    """Known images and their digits, then unknown images and theirs."""
    if path is not None:
        with np.load(path) as data:
            return data["points"], data["groups"], data["queries"], data["query_groups"]
    from sklearn.datasets import load_digits

    images, digits = load_digits(return_X_y=True)
    return images[:900], digits[:900], images[900:], digits[900:]


if __name__ == "__main__":
    images, digits, unknown, truth = load(*sys.argv[1:])
    for name, k in (("Nearest neighbour", 1), ("Nearest simplex of 3", 3)):
        print(f"{name}: {(classify(images, digits, unknown, k) != truth).sum()} errors in {len(truth)}")
