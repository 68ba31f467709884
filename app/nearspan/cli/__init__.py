"""The `nearspan` command. Each subcommand imports what it needs when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, Parameter

from nearspan.cli.display import printable
from nearspan.cli.fit import QUERY, fit
from nearspan.cli.flags import join_lists
from nearspan.errors import NearspanError, spell

app = App(
    name="nearspan",
    help="Find the few points whose combination is nearest to a vector, with proof.",
    version=lambda: version("nearspan"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)

app.command(fit)


@app.command
def serve(*, host: str | None = None, port: int | None = None, demo: bool = False) -> None:
    """Run the HTTP service. Other settings come from NEARSPAN_* variables.

    Args:
        host: The address to listen on. Any but loopback needs NEARSPAN_API_KEY.
        port: The port to listen on.
        demo: Load a library of spectra, and print a request to try.
    """
    from nearspan.service.api import server

    server.serve(host, port, demo)


@app.command
def worker() -> None:
    """Run index builds and batches from the Redis at NEARSPAN_REDIS_URL."""
    from nearspan.service.jobs.worker import run

    run()


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # or Python ends by collecting the libraries' objects, for a third of a small fit's time
    try:
        app(join_lists(sys.argv[1:] if arguments is None else arguments))
    except NearspanError as error:
        sys.exit(f"nearspan: {printable(spell(error.template, QUERY.flag))}")
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"nearspan: {error}")
