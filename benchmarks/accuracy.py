"""Score answers against known truths: `python -m benchmarks.accuracy [TABLE...] [--seed N]`. By default, all tables."""

from benchmarks.__main__ import main

TABLES = {
    "jiang": "accuracy_tumours.jiang",
    "poisson": "accuracy_tumours.poisson",
    "pcawg": "accuracy_tumours.pcawg",
    "scenes": "accuracy_spectra.scenes",
    "held-out": "accuracy_spectra.held_out",
    "selection": "accuracy_selection.reach",
    "uncertainty": "accuracy_uncertainty.simulated",
    "uncertainty-held-out": "accuracy_uncertainty.held_out",
}

if __name__ == "__main__":
    main(__doc__, TABLES, "all")
