import math

import pytest

from nearspan.core.cores import cpu_quota

V1 = {"cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("group", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "400000 100000"}, 2),
        ("4:memory:/\n2:cpu,cpuacct:/docker/unseen", {"cpu/cpu.cfs_quota_us": "50000", **V1}, 0.5),
        ("2:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", **V1}, math.inf),
        (None, {}, math.inf),
    ],
)
def test_the_least_quota_above_the_process_counts(tmp_path, group, files, quota):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | ({"proc/self/cgroup": group} if group else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_quota(str(tmp_path)) == quota
