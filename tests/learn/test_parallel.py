import threading

import joblib
import pytest
from threadpoolctl import threadpool_info

from steadfit.errors import InputError
from steadfit.learn import parallel
from steadfit.learn.parallel import cores, limited, run_all, side_by_side, small_matrices


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_machine_cores", lambda: 8)


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 8), (-1, 8), (-2, 7), (-20, 1), (3, 3)])
def test_n_jobs_means_what_it_does_in_scikit_learn(n_jobs, threads):
    assert cores(n_jobs) == threads


def test_no_threads_is_an_error():
    with pytest.raises(InputError, match="n_jobs"):
        cores(0)


def test_pieces_run_at_once_and_come_back_in_order():
    together = threading.Barrier(3, timeout=20)

    def piece(number):
        together.wait()
        return number**2

    assert run_all(piece, iter(range(3))) == [0, 1, 4]
    assert run_all(piece, []) == []


def test_nested_calls_divide_the_cores():
    def outer(_):
        return cores(), run_all(lambda _: cores(64), range(2), n_jobs=64)

    assert run_all(outer, range(2)) == [(4, [2, 2])] * 2
    assert run_all(outer, range(1)) == [(8, [4, 4])]
    assert run_all(outer, range(2), n_jobs=1) == [(1, [1, 1])] * 2
    assert cores() == 8


def test_an_error_in_a_piece_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_all(lambda number: 1 / number, [1, 0, 2])


def test_work_stays_local_inside_another_threaded_joblib_loop():
    def outer():
        return run_all(lambda _: cores(), range(2), n_jobs=4)

    found = joblib.Parallel(2, backend="threading")(joblib.delayed(outer)() for _ in range(2))
    assert found == [[2, 2]] * 2


def test_two_functions_run_at_once_with_half_of_the_cores_or_else_in_turn():
    together = threading.Barrier(2, timeout=20)

    def meet():
        together.wait()
        return cores()

    assert side_by_side(meet, meet, None) == (4, 4)
    assert side_by_side(threading.get_ident, cores, 2) == (threading.get_ident(), 1)
    assert side_by_side(cores, threading.get_ident, None, when=False) == (8, threading.get_ident())


def test_blas_keeps_to_the_lowest_limit_and_then_goes_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = threads()
    with limited(2):
        with small_matrices():
            inner = min(threads())
        outer = threads()
    assert (inner, threads()) == (1, before)
    assert 2 in outer
