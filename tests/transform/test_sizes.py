import numpy as np
import pytest

from keras_textclf.errors import InputError
from keras_textclf.transform.sizes import parse_size


def test_sizes_as_people_write_them():
    written = ["1MB", "1.5 mb", "500k", "2MiB", "1200", 7, np.int64(9)]
    assert list(map(parse_size, written)) == [10**6, 1_500_000, 500_000, 2 << 20, 1200, 7, 9]


@pytest.mark.parametrize("size", ["", "big", "-1MB", "0", 0, True, None, 1.5, "1iB"])
def test_other_values_are_refused(size):
    with pytest.raises(InputError, match="max_size"):
        parse_size(size)
