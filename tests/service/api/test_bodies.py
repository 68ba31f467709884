import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from nearspan.errors import InvalidInput
from nearspan.service.api import bodies
from nearspan.service.api.queries import QueryRequest
from nearspan.service.settings import Settings

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
cells = st.one_of(numbers, numbers, st.none(), st.booleans(), st.just("["), st.lists(numbers, max_size=2))
matrices = st.integers(0, 3).flatmap(
    lambda d: st.lists(st.lists(numbers | st.none(), min_size=d, max_size=d) | st.lists(cells, max_size=3), max_size=4)
)
SETTINGS = Settings()


@settings(max_examples=500, derandomize=True, deadline=None)
@given(matrices, st.lists(st.text('[]a\\"é', max_size=3), max_size=2))
def test_the_fast_parser_reads_what_pydantic_reads_and_refuses_the_rest(vectors, exclude):
    text = json.dumps({"exclude": exclude, "vectors": vectors, "k": 1})
    try:
        expected = QueryRequest.model_validate(json.loads(text))
    except ValidationError:
        with pytest.raises(InvalidInput):
            bodies.parse(QueryRequest, text.encode(), SETTINGS)
    else:
        found = bodies.parse(QueryRequest, text.encode(), SETTINGS)
        assert found.exclude == exclude
        for row, wanted in zip(found.vectors, expected.vectors, strict=True):
            np.testing.assert_array_equal(np.array(row, float), np.array(wanted, float))


@pytest.mark.parametrize("shape", [(3, 4), (1100, 1000)])
def test_plain_matrices_arrive_as_arrays_with_every_bit(shape):
    vectors = np.random.default_rng(0).normal(size=shape)
    text = json.dumps({"vectors": vectors.tolist(), "k": 1, "exclude": ["a[0]"]})
    found = bodies.parse(QueryRequest, text.encode(), SETTINGS).vectors
    assert isinstance(found, np.ndarray)
    np.testing.assert_array_equal(found, vectors)
