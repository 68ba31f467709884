"""Long runs of what the tests run briefly: faults against real processes, kills amid changes, and schemathesis.

python -m benchmarks.service_faults faults --count 210 --seed 1 [--small-disk FOLDER]
python -m benchmarks.service_faults kills --count 40 --seed 1
python -m benchmarks.service_faults fuzz --count 100 --seed 1
"""

import argparse
import tempfile
from pathlib import Path

from tests.faults import FAULTS, Trial, kills
from tests.servers import Cluster
from tests.service.api.test_spec import fuzz


def strike(folder, count, seed, small_disk):
    with (
        tempfile.TemporaryDirectory(dir=small_disk) as disk,
        Cluster(folder, redis=True, data_dir=Path(disk) / "data", lease_seconds=2) as cluster,
    ):
        trial = Trial(cluster, seed, small_disk is not None)
        for number, fault in enumerate(trial.rng.permutation((FAULTS * count)[:count]), 1):
            trial.strike(str(fault))
            if number % 25 == 0:
                print(f"{number} faults so far", flush=True)
        trial.check_nothing_is_left_over()
    print(f"{count} faults, and every check passed:", dict(sorted(trial.counts.items())))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", choices=["faults", "kills", "fuzz"])
    parser.add_argument("--count", type=int, default=210, help="faults, or examples for each operation")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--small-disk", help="a file system to fill, such as a tmpfs of 64 MB")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="nearspan-"))
    print(f"The logs are in {folder}", flush=True)
    if arguments.run == "fuzz":
        print(*fuzz(folder, arguments.count, arguments.seed), sep="\nSucceeded: ")
    elif arguments.run == "kills":
        print("Every check passed:", kills(folder, 30_000, 32, arguments.count, arguments.seed))
    else:
        strike(folder, arguments.count, arguments.seed, arguments.small_disk)


if __name__ == "__main__":
    main()
