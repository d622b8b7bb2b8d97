"""What repeats may cost, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from conformance.audit import schedule
from conformance.audit.extents import Extent, Level


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(schedule, "monotonic", lambda: clock.now)
    return clock


def judged_once(plan, is_backward=False):
    signature = plan.count("key", "op")
    assert plan.is_due(signature)
    plan.charge(signature, 5, is_backward)
    signature.take_in([Extent(-1, 4)])
    return signature


@pytest.mark.parametrize(
    ("low", "high", "with_time", "without"),
    [
        (-1.9, 4.9, False, False),
        (-1, 5.1, True, False),
        (-2.1, 1, True, False),
        (0, 0.2, True, False),
        (-33, 0, True, True),
    ],
)
def test_values_that_leave_the_range(clock, low, high, with_time, without):
    plan = schedule.Schedule()
    signature = judged_once(plan)
    assert plan.is_due_for(signature, [Extent(low, high)]) == with_time
    plan.charge(signature, 11, False)
    assert plan.is_due_for(signature, [Extent(low, high)]) == without


@pytest.mark.parametrize("is_training", [False, True])
def test_repeats_on_a_gpu_take_a_tenth_of_the_time(clock, is_training):
    plan, spent = schedule.Schedule(), 0.0
    plan.note_a_gpu()
    signature = judged_once(plan, is_training)
    while clock.now < 10:
        if plan.is_due_for(signature, [Extent(-1, 8)]):
            plan.charge(signature, 0.05, False)
            spent += 0.05
        clock.now += 0.01
    assert spent == pytest.approx(1 if is_training else 2, abs=0.06)


def test_a_call_that_always_makes_inf_is_judged_ever_less_but_a_nan_anew():
    signature = schedule.Signature("op", 4)
    assert [count for count in range(1, 70) if signature.is_worth_judging(Level.INF)] == [*range(1, 9), 16, 32, 64]
    assert signature.is_worth_judging(Level.NAN)
