"""How the threads of one proof tell each other their best keys, and still do the same on every run.

Each posts its own at fixed amounts of work, and reads the others' one post later, waiting if it must.
"""

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.interpreter import pause
from nearspan.jit.memory import at
from nearspan.search.clock import look
from nearspan.search.goals import last_key, set_goal
from nearspan.search.state import Search

FIRST_POST = 1e6
_GROWTH = 1.4  # of the work from one post to the next
_POSTS = 64


def new_board(threads: int) -> Floats:
    """threads x posts keys, -1 until posted."""
    return np.full((threads, _POSTS), -1.0)


@inline
def exchange(search: Search) -> None:
    if search.clock.work >= search.sharing.next_post:
        _post_and_read(search)


@kernel
def _post_and_read(search: Search) -> None:
    best, sharing, post = search.best, search.sharing, search.sharing.posts
    sharing.board[sharing.thread * _POSTS + post] = last_key(search)
    sharing.posts += 1
    sharing.next_post = sharing.next_post * _GROWTH if sharing.posts < _POSTS else np.inf
    for thread in range(sharing.threads if post else 0):
        theirs = at(sharing.board, thread * _POSTS + post - 1)
        while theirs[0] < 0 and not search.clock.stopped:
            pause()
            look(search.clock)
        if not search.clock.stopped:
            best.elsewhere = min(best.elsewhere, theirs[0])
    set_goal(search)


@kernel
def sign_off(search: Search) -> None:
    """Leave no other thread waiting."""
    for post in range(search.sharing.posts, _POSTS if search.sharing.threads > 1 else 0):
        search.sharing.board[search.sharing.thread * _POSTS + post] = last_key(search)
