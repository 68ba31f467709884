import pickle

import numpy as np
import pytest

from nearspan import Dimensions, Index, NearspanError
from nearspan.service.storage.points import PointSet

BANDS = Dimensions([450, 550, 650], "wavelength", "nm", [10, 11, 12], [["a", "b", "c"], ["450", "550", "650"]])


def test_what_is_declared_survives_storage(tmp_path):
    Index(np.eye(3), dimensions=BANDS).save(tmp_path / "index")
    PointSet.checked(np.eye(3), None, None, BANDS).save(tmp_path / "points")
    stored = Index.load(tmp_path / "index").dimensions, PointSet.load(tmp_path / "points").dimensions
    for dimensions in (*stored, pickle.loads(pickle.dumps(BANDS))):
        assert dimensions == ("450", "550", "650")
        assert dimensions.declared() == BANDS.declared()


def test_a_unit_is_part_of_a_version():
    names = (tuple(BANDS), Dimensions(BANDS), BANDS)
    plain, bare, declared = (PointSet(np.eye(3), None, None, each).version().id for each in names)
    assert plain == bare != declared


def test_take_keeps_the_parts_in_step():
    part = BANDS.take([2, 0])
    assert (part, part.unit, part.widths, part.columns[0]) == (("650", "450"), "nm", (12.0, 10.0), ("c", "a"))
    with pytest.raises(NearspanError, match="one width"):
        Dimensions("ab", widths=[1])
