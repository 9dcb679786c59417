import pytest

from enetcli.workers import Workers


@pytest.mark.parametrize("jobs", [1, 4])
def test_results_come_in_order_even_from_nested_calls(jobs):
    with Workers(jobs) as workers:
        sums = workers.map(lambda n: sum(workers.here(abs, [(-k,) for k in range(n)])), ((n,) for n in range(40)))
        assert sums == [n * (n - 1) // 2 for n in range(40)]
        assert list(workers.stream(abs, ((-n,) for n in range(9)))) == list(range(9))


def test_the_earliest_failure_is_the_one_raised():
    with Workers(4) as workers, pytest.raises(ValueError, match="'b'"):
        workers.map(int, [("1",), ("b",), ("c",), ("d",)])
