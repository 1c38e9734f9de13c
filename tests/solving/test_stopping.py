"""Ctrl-C and `time_limit` leave any step. A step is held on an event, so no clock is read."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import cvxpy as cp
import numpy as np
import psutil
import pytest

import convexsv as sv
from convexsv.backends import stopping
from convexsv.certificates import certify, pair
from convexsv.cvxpy_tree import conic, native
from convexsv.cvxpy_tree.conic import run
from convexsv.cvxpy_tree.solvers import DIALECTS
from convexsv.solving import budget

rng = np.random.default_rng(0)
A, b = rng.normal(size=(600, 40)), rng.normal(size=600)


def least_deviations(A, b):
    x = cp.Variable(A.shape[1], name="x")
    return cp.Problem(cp.Minimize(cp.norm1(A @ x - b)))


class Held:
    """Like compiled code: it cannot be interrupted until it is released."""

    def __init__(self, first=lambda: None):
        self.first, self.lock, self.went_on = first, threading.Lock(), False
        self.reached = threading.Event()
        self.lock.acquire()

    def __call__(self, *arguments, **named):
        self.thread = threading.current_thread()
        self.reached.set()
        self.first()
        self.lock.acquire(timeout=60)
        self.went_on = True

    def ends_when_released(self):
        was_held = self.thread.is_alive()
        self.lock.release()
        self.thread.join(60)
        return was_held and not self.thread.is_alive() and not self.went_on


@pytest.fixture
def ctrl_c(monkeypatch):
    monkeypatch.setattr("sys.gettrace", lambda: None)  # as under coverage
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield _thread.interrupt_main
    signal.signal(signal.SIGINT, before)


def time_runs_out_at(held, monkeypatch):
    now = lambda: np.inf if held.reached.is_set() else 0.0  # noqa: E731
    clock = type("Clock", (), {"monotonic": now, "perf_counter": time.perf_counter})
    for module in (stopping, budget):
        monkeypatch.setattr(module, "time", clock)


STEPS = [(pair, "dualization"), (conic, "Program"), (native, "_clarabel"), (certify, "repair")]


@pytest.mark.parametrize(("module", "step"), [(pair, "build"), *STEPS])
def test_the_time_limit_leaves_a_step(module, step, monkeypatch):
    monkeypatch.setattr(module, step, held := Held())
    time_runs_out_at(held, monkeypatch)
    solution = sv.solve(least_deviations, A[:9, :2], b[:9], time_limit=1e12)
    assert solution.status == "time limit"
    assert held.ends_when_released()


@pytest.mark.parametrize(("module", "step"), STEPS)
def test_ctrl_c_leaves_a_step(module, step, monkeypatch, ctrl_c):
    monkeypatch.setattr(module, step, held := Held(ctrl_c))
    with pytest.raises(KeyboardInterrupt):
        sv.solve(least_deviations, A, b)
    assert held.ends_when_released()


def test_the_bounds_found_before_the_time_ran_out_are_kept(monkeypatch):
    held = Held()

    def solver(A, b):
        yield {"x": np.zeros(2)}
        held()

    time_runs_out_at(held, monkeypatch)
    solution = sv.solve(least_deviations, A[:9, :2], b[:9], solver=solver, time_limit=1e12)
    assert solution.status == "time limit"
    assert solution.value == pytest.approx(abs(b[:9]).sum())
    assert 0 < solution.certificate.lower < solution.value
    assert held.ends_when_released()


def test_the_program_does_not_shut_down_under_a_step_that_was_left():
    program = """
import time
from convexsv.backends import stopping

def step():
    try:
        time.sleep(1)
    finally:
        print("ended")

try:
    stopping.stoppable(step, time.monotonic() + 0.3)
except stopping.Overdue:
    pass
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "ended\n")


def test_a_small_solve_starts_no_thread(monkeypatch, ctrl_c):
    monkeypatch.setattr(threading.Thread, "start", None)
    assert sv.solve(least_deviations, A[:9, :2], b[:9]).status == "optimal"


def test_clarabel_ends_once_it_is_left(monkeypatch):
    clarabel, answers = native._clarabel, []
    left = stopping.Watch(is_left=True)

    def already_left(interface, data, settings, watched):
        answers.append(clarabel(interface, data, settings, left))
        return answers[-1]

    monkeypatch.setattr(native, "_clarabel", already_left)
    sv.solve(least_deviations, A[:9, :2], b[:9], side="primal", time_limit=1e12)
    assert {answer.iterations for answer in answers} == {0}


def test_a_solver_gives_the_same_answer_from_a_process_and_ctrl_c_kills_that(
    monkeypatch, ctrl_c, tmp_path
):
    for name in ("CLARABEL", "HIGHS", "SCS", "OSQP", "PIQP"):
        if name not in cp.installed_solvers():
            continue
        here = sv.solve(least_deviations, A[:9, :2], b[:9], solver=name)
        monkeypatch.setitem(DIALECTS, name, replace(DIALECTS[name], most_in_thread=0))
        there = sv.solve(least_deviations, A[:9, :2], b[:9], solver=name)
        assert there.certificate == here.certificate
        assert there.claims[0].primal_residual == here.claims[0].primal_residual
    with pytest.raises(sv.InputError, match="refused its options"):
        sv.solve(least_deviations, A[:9, :2], b[:9], solver="HIGHS", solver_options={"typo": 1})

    child, begun = stopping.in_process(os.getpid), tmp_path / "begun"

    def interrupt():
        while not begun.exists():
            time.sleep(0.01)
        ctrl_c()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        stopping.in_process(lambda: (begun.touch(), threading.Event().wait(60)))
    assert child != os.getpid()
    assert not psutil.pid_exists(child)


@pytest.mark.parametrize(("n", "is_sent"), [(6, False), (30, True)])
def test_a_set_up_that_would_hold_the_lock_for_seconds_gets_a_process(n, is_sent, monkeypatch):
    places = []
    monkeypatch.setattr(native, "in_process", lambda *_: places.append("process"))
    monkeypatch.setattr(native, "_answer", lambda *_: places.append("thread"))
    X = np.random.default_rng(0).normal(size=(500, n))
    run(sv.load("mvce").primal(X))
    assert places == ["process" if is_sent else "thread"]


def test_the_compiler_for_huge_problems_gives_the_same_optimum(monkeypatch):
    def design(A):
        weights = cp.Variable(len(A), nonneg=True)
        volume = cp.log_det(A.T @ cp.diag(weights) @ A) - cp.sum_squares(weights)
        return cp.Problem(cp.Maximize(volume), [cp.norm(weights) <= 1])

    usual = sv.solve(design, A[:9, :2])
    monkeypatch.setattr("convexsv.cvxpy_tree.program._HUGE_BYTES", 0)
    other = sv.solve(design, A[:9, :2])
    assert other.status == usual.status == "optimal"
    assert other.value == pytest.approx(usual.value)
