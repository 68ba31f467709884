"""A `Selection` as JSON, in a reply or in a batch's record."""

import math

from pydantic import BaseModel, ConfigDict

from nearspan.core.fits import Status
from nearspan.core.selection import Selection


class SelectedPoints(BaseModel):
    """The points whose span is nearest to many vectors together."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    indices: list[int]
    labels: list[str] | None = None
    """Where the points have labels."""
    distance: float
    """The square root of the sum of the vectors' squared distances to the span."""
    lower_bound: float
    status: Status
    score: float | None = None
    """With a criterion: its value, or null for an exact fit."""
    notes: list[str]
    """What was converted, resampled or left out."""

    @classmethod
    def of(cls, selection: Selection) -> "SelectedPoints":
        """A field that does not apply is left unset."""
        fields = {name: value for name, value in vars(selection).items() if value is not None}
        return cls.model_validate(
            fields | {"indices": selection.indices.tolist()} | ({"score": None} if selection.score == -math.inf else {})
        )
