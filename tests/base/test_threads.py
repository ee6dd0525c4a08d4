import pytest

from segcrf import InputError
from segcrf.base.threads import parallel_map, spans


def test_outcomes_keep_their_order_and_calls_nest(monkeypatch):
    monkeypatch.setenv("SEGCRF_THREADS", "4")
    sums = parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(50))
    assert sums == [n * (n - 1) // 2 for n in range(50)]


def test_an_error_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("SEGCRF_THREADS", "4")
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - 30), range(50))


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("SEGCRF_THREADS", "all")
    with pytest.raises(InputError, match="SEGCRF_THREADS"):
        parallel_map(abs, range(2))


@pytest.mark.parametrize("size", [1, 65_535, 65_537, 10**9])
def test_spans_cover_the_range(size):
    starts, stops = zip(*spans(size), strict=True)
    assert (*starts, size) == (0, *stops)
