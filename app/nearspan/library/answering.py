"""From a task to its `Fits`: the criterion, the searches, the report and the uncertainty."""

from dataclasses import replace

from nearspan.core.fits import Fits
from nearspan.core.names import Names
from nearspan.core.options import BOUNDS_AND_RIDGE, QueryOptions
from nearspan.indexes.protocol import Searched, Structure
from nearspan.library import plan
from nearspan.library.catalog import Catalog
from nearspan.library.quality import quality_of
from nearspan.library.question import Question
from nearspan.library.report import Report
from nearspan.library.scoring import Scoring
from nearspan.search.task import Task

_ANSWER_SHARE = 0.2  # of the progress, where the uncertainty is wanted too


def warm(structure: Structure, query: QueryOptions) -> None:
    """Compile or load the kernels that a query needs, so that no time limit has to."""
    structure.warm()
    is_bounded = any(getattr(query, name) is not None for name in BOUNDS_AND_RIDGE if name != "ridge")
    if is_bounded or query.loss == "counts":
        from nearspan.search.driver.solvers import load_solvers

        load_solvers(query.loss == "counts", is_bounded)
    if query.uncertainty:
        from nearspan.library import uncertainty  # and with it Numba, which importing nearspan does not load

        uncertainty.warm()


def answer(
    structure: Searched,
    catalog: Catalog,
    query: QueryOptions,
    question: Question,
    task: Task,
    notes: Names,
    deadline: float,
) -> Fits:
    """`structure` is on the points in the question's dimensions. `deadline` is for the whole call."""
    control, missing = task.control, question.missing
    if task.allowed is not None:
        from nearspan.indexes.subset import narrowed  # and with it Numba

        structure = narrowed(structure, task)
    scoring = query.criterion and Scoring.of(query.criterion, task, missing, catalog.n)
    if scoring:
        task, notes = replace(task, size_costs=scoring.size_costs), notes + scoring.notes
    if query.uncertainty:
        task = replace(task, control=control.part(0.0, _ANSWER_SHARE))
    best, by_size = plan.answer(structure, task, missing, query.min_gain, deadline)
    quality = quality_of(structure, task, missing)
    fits = Report(structure.points, catalog, query, question, notes, scoring, quality).fits(best, by_size)
    if not query.uncertainty:
        return fits
    from nearspan.library.uncertainty import Uncertainty

    task = replace(task, control=control.part(_ANSWER_SHARE, 1.0))
    scoring = scoring or Scoring.of("ebic", task, missing, catalog.n)
    return Uncertainty(structure, task, missing, scoring, catalog).add_to(fits, best, deadline)
