import numpy as np
import pyarrow as pa
import pytest

from hearthcast.stream.kernels.flat import Layout

LAYOUT = Layout(pa.schema({"name": pa.string(), "turn": pa.int32()}))
NAMES = ["a", None, "Żółć", "", 'say "hi"', None, "g", "h", None, "j"]


@pytest.mark.parametrize("start", [0, 1, 3, 9, 10])
def test_columns_are_listed_as_arrow_lists_them(start):
    flat = LAYOUT.flatten(pa.table({"turn": range(-2, 8), "other": range(10), "name": NAMES}).slice(start))

    assert flat.texts("name") == NAMES[start:]
    assert flat.integers("turn") == list(range(-2, 8))[start:]


def test_bytes_under_a_null_are_no_text():
    buffers = np.array([0, 2, 4], np.int32), b"ab\xff\xff", b"\x01"
    names = pa.StringArray.from_buffers(2, *map(pa.py_buffer, buffers))

    assert LAYOUT.flatten(pa.table({"name": names, "turn": [1, 2]})).texts("name") == ["ab", None]
