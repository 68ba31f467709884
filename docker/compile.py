"""Compile the searches for this processor into Numba's cache, so that the services do not each do so as they start."""

from nearspan.search.driver.solvers import load_solvers
from nearspan.service.jobs.builds import warm_up

print("Preparing the searches. They are compiled once for each processor and version.", flush=True)
warm_up()
load_solvers(counts=True, box=True)
