"""When a phase ends, and why."""

from dataclasses import replace

import pytest

from killpoint.model.waiting import Limits, Reason, Waiting

LIMITS = Limits(settle=5, patience=75, silence=2)
A, B = ("Pod/a", "never-made"), ("Pod/b", "never-made")
WRITES, RESTARTS, EXITS = "writes", "restarts", "exits"
EVERY_SECOND = dict.fromkeys(range(1, 500), WRITES)


def wait(waiting, events, **limits):
    """By second, what happens. A list is what is outstanding from then on."""
    waiting.begin(replace(LIMITS, **limits))
    outstanding, is_alive = frozenset(), True
    for second in range(500):
        event = events.get(second)
        if event == RESTARTS:
            waiting.restarted()
        elif event == EXITS:
            is_alive = False
        elif event is not None:
            waiting.changed()
            outstanding = outstanding if event == WRITES else frozenset(event)
        if reason := waiting.reason(outstanding, is_alive=is_alive):
            return second, reason
        waiting.passed(1)
    return None


TABLE = {
    "a quiet subject": ({}, {}, 2, Reason.QUIET),
    "a write starts the silence again": ({1: WRITES, 3: WRITES}, {}, 5, Reason.QUIET),
    "a heartbeat": (EVERY_SECOND, {}, 11, Reason.NEVER_QUIET),
    "a back-off of a minute": ({0: [A], 60: []}, {}, 62, Reason.QUIET),
    "a subject that is stuck": ({0: [A]}, {}, 75, Reason.PATIENCE),
    "writes that get no further": (EVERY_SECOND | {0: [A]}, {}, 75, Reason.PATIENCE),
    "each advance gives patience again": ({0: [A, B], 60: [B], 120: []}, {}, 122, Reason.QUIET),
    "going round is no advance": ({0: [A], 10: [B], 20: [A], 30: [B]}, {}, 85, Reason.PATIENCE),
    "a restart gives patience again": ({0: [A], 50: RESTARTS}, {}, 125, Reason.PATIENCE),
    "something goes wrong late": ({1: [A]}, {}, 76, Reason.PATIENCE),
    "an exit with nothing left": ({1: EXITS}, {"watch": 5, "hold": 30}, 1, Reason.EXITED),
    "the cluster has settle after an exit": ({0: [A], 1: EXITS}, {}, 5, Reason.EXITED),
    "the cluster finishes after an exit": ({0: [A], 1: EXITS, 3: []}, {}, 3, Reason.EXITED),
    "a restart is watched": ({1: RESTARTS}, {"watch": 5}, 6, Reason.QUIET),
    "a late write is waited for": ({}, {"hold": 30}, 30, Reason.QUIET),
    "a restart sets its timer again": ({10: RESTARTS}, {"hold": 30}, 40, Reason.QUIET),
    "a hold outlasts patience": ({0: [A]}, {"hold": 90}, 90, Reason.PATIENCE),
}


@pytest.mark.parametrize(("events", "limits", "second", "reason"), TABLE.values(), ids=TABLE)
def test_a_phase_ends(events, limits, second, reason):
    assert wait(Waiting(), events, **limits) == (second, reason)


@pytest.mark.parametrize(
    ("events", "second", "reason"),
    [
        ({0: [A]}, 5, Reason.WAITED_ELSEWHERE),
        ({0: [A, B]}, 75, Reason.PATIENCE),
        ({0: [A, B], 20: [A]}, 25, Reason.WAITED_ELSEWHERE),
        ({0: [A], 4: []}, 6, Reason.QUIET),
    ],
)
def test_what_another_trial_waited_for_in_vain_gets_only_settle(events, second, reason):
    assert wait(Waiting(lambda outstanding: outstanding == {A}), events) == (second, reason)


def test_each_phase_has_its_own_patience():
    waiting = Waiting()
    events = {0: [A, B], 10: [A]}
    assert wait(waiting, events) == wait(waiting, events) == (85, Reason.PATIENCE)


def test_a_start_is_watched_once_and_a_hold_counts_in_each_phase():
    waiting = Waiting()
    assert wait(waiting, {}, watch=5) == (5, Reason.QUIET)
    assert wait(waiting, {}, watch=5) == (2, Reason.QUIET)
    assert wait(waiting, {}, hold=5) == (5, Reason.QUIET)


@pytest.mark.parametrize(("by_subject", "ends_after"), [(True, 12), (False, 5)])
def test_a_clean_run_outwaits_the_longest_pause_that_the_subject_has_made(by_subject, ends_after):
    waiting = Waiting()
    waiting.begin(Limits(settle=5, patience=75, silence=5, learns_pauses=True))
    waiting.passed(10)
    waiting.changed(by_subject=by_subject)
    while not waiting.reason(frozenset(), is_alive=True):
        waiting.passed(1)
    assert waiting.silence == ends_after
