"""Bad options are refused in the project's words, and not in pydantic's."""

import pytest

from nearspan.core.options import QueryOptions, parse
from nearspan.errors import InvalidOption


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"k": 2.5}, "k must be a whole number."),
        ({"epsilon": 1e7}, "epsilon must be at most 1,000,000."),
        ({"ridge": 1e101}, "ridge must be at most 1e+100."),
        ({"time_limit": "soon"}, "time_limit must be a number."),
        ({"origin": "perhaps"}, "origin must be true or false."),
        ({"loss": "cubes"}, "loss must be 'squares' or 'counts'."),
        ({"exclude": 3}, "exclude must be a list."),
        ({"exclude": [1, 0.5]}, "exclude[1] must be a whole number or text."),
        (
            {"k": 0, "top": 0, "ef": 0, "ridge": -1},
            "k must be at least 1. top must be at least 1. ef must be at least 1.",
        ),
    ],
)
def test_a_refusal_says_what_the_option_must_be(given, message):
    with pytest.raises(InvalidOption) as refusal:
        parse(QueryOptions, {"k": 1} | given)
    assert str(refusal.value) == message
    assert next(iter(given)) in refusal.value.options
