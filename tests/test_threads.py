import itertools
import time

import pytest

from keras_textclf import threads


@pytest.fixture(params=[1, 3], autouse=True)
def cores(request, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: request.param)


@pytest.mark.parametrize("count", [0, 1, 2, 4, 9])
def test_results_keep_their_order(count):
    def slow_at_first(number):
        time.sleep(0.01 / (number + 1))
        return -number

    assert list(threads.in_threads(slow_at_first, range(count))) == [-n for n in range(count)]


def test_a_stream_is_read_only_a_little_ahead():
    stream = itertools.count()
    assert list(itertools.islice(threads.in_threads(abs, stream), 5)) == [0, 1, 2, 3, 4]
    assert next(stream) < 12


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(threads.in_threads(lambda number: 1 / number, [3, 2, 1, 0, 5]))


def test_reading_ahead_keeps_the_order_and_stays_close():
    source = itertools.count()
    ahead = threads.read_ahead(source)
    assert list(itertools.islice(ahead, 5)) == [0, 1, 2, 3, 4]
    ahead.close()
    assert next(source) <= 7
    assert list(threads.read_ahead(iter([0, 1]))) == [0, 1]


def test_reading_ahead_passes_an_error_on():
    with pytest.raises(ZeroDivisionError):
        list(threads.read_ahead(1 / number for number in (1, 0)))
