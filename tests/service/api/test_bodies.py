import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearspan.errors import InvalidInput, NearspanError
from nearspan.service.api import bodies, parser
from nearspan.service.api.datasets import PointsRequest
from nearspan.service.api.parser import Lengthy
from nearspan.service.api.queries import QueryRequest
from nearspan.service.settings import Settings

numbers = st.floats(-1e300, 1e300) | st.sampled_from([np.nan, np.inf, -np.inf]) | st.integers(-(2**70), 2**70)
cells = st.one_of(numbers, numbers, st.none(), st.booleans(), st.just("["), st.lists(numbers, max_size=2))
matrices = st.integers(0, 3).flatmap(
    lambda d: st.lists(st.lists(numbers | st.none(), min_size=d, max_size=d) | st.lists(cells, max_size=3), max_size=4)
)
SETTINGS = Settings()


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    matrices, st.lists(st.text('[]a\\"é:', max_size=3) | st.sampled_from(["NaN", "-Infinity", "1" * 30]), max_size=2)
)
def test_the_parser_reads_what_python_and_pydantic_read_and_refuses_the_rest(vectors, exclude):
    text = json.dumps({"exclude": exclude, "vectors": vectors, "k": 1})
    try:
        expected = np.array(QueryRequest.model_validate(json.loads(text)).vectors, float)
    except ValueError:  # from pydantic, or for ragged rows
        with pytest.raises(InvalidInput):
            bodies.parse(QueryRequest, text.encode(), SETTINGS)
    else:
        found = bodies.parse(QueryRequest, text.encode(), SETTINGS)
        assert found.exclude == exclude
        np.testing.assert_array_equal(found.vectors, expected, strict=True)


def outcome(read, text):
    try:
        return repr(read(text, SETTINGS.model_copy(update={"max_vectors": 3})))
    except NearspanError as error:
        return type(error), str(error)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    matrices,
    st.sampled_from(
        [
            '{"vectors": %s}',
            '{"k":1,"vectors"\n:%s, "exclude": [2]}',
            '{"points": [[1], [2], [3]], "vectors": %s, "k": 1}',
            '{"add": {"points": %s}, "points": [[5]]}',
            '{"labels": ["vectors"], "vectors": %s}',
            '{"a\\"vectors": %s}',
            '{"vectors": %s, "vectors": [[1]]}',
            '{"vectors": %s, [[1]]}',
            '{"vectors": %s',
        ]
    ),
    st.sampled_from([("", ""), ("], [", "] ,\n["), ("], [", "] ["), ("]]", "],]"), ("], [", "],, [")]),
)
def test_a_body_reads_alike_whole_and_in_pieces(matrix, frame, slip):
    text = bytearray((frame % json.dumps(matrix).replace(*slip)).encode())
    whole = outcome(parser.read_fields, text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser, "_SMALL_BYTES", 0)
        patch.setattr(parser, "_PIECE", 2)
        assert outcome(parser.read_fields, text) == whole


def test_a_long_matrix_needs_no_parse_of_the_whole_body():
    vectors = np.random.default_rng(0).normal(size=(3000, 50))
    vectors[-1, 0] = np.nan
    text = json.dumps({"vectors": vectors.tolist(), "k": 1}).encode()
    np.testing.assert_array_equal(parser._read_in_pieces(text, SETTINGS)["vectors"], vectors)


@pytest.mark.parametrize("field", ['"time_limit": NaN', '"time_limit": Infinity', '"exclude": [NaN]', '"k": 2'])
def test_nan_is_no_option_and_none_is_given_twice(field):
    with pytest.raises(InvalidInput, match=field.split('"')[1]):
        bodies.parse(QueryRequest, b'{"vectors": [[NaN]], "k": 1, %b}' % field.encode(), SETTINGS)


def test_a_label_that_is_a_long_integer_keeps_its_digits():
    text = json.dumps({"points": [[-(10**25), 1e-7], [1.5e100, np.nan]], "labels": [10**25 + 1, -(10**25)]})
    found = bodies.parse(PointsRequest, text.encode(), SETTINGS)
    assert found.labels == [str(10**25 + 1), str(-(10**25))]
    np.testing.assert_array_equal(found.points, [[-1e25, 1e-7], [1.5e100, np.nan]])


@pytest.mark.parametrize(
    "fields", [{"vectors": [[0.5] * 9000 + [gap]]} for gap in (np.nan, None)] + [{"members": [12345] * 9000}]
)
def test_work_on_each_of_many_values_is_kept_off_the_event_loop(fields):
    with pytest.raises(Lengthy):
        bodies.parse(QueryRequest, json.dumps({"k": 1, **fields}).encode(), SETTINGS, quick=True)


@pytest.mark.parametrize("shape", [(3, 4), (1100, 1000)])
def test_plain_matrices_arrive_as_arrays_with_every_bit(shape):
    vectors = np.random.default_rng(0).normal(size=shape)
    text = json.dumps({"vectors": vectors.tolist(), "k": 1, "exclude": ["a[0]"]})
    found = bodies.parse(QueryRequest, text.encode(), SETTINGS).vectors
    assert isinstance(found, np.ndarray)
    np.testing.assert_array_equal(found, vectors)
