"""The trials that a sweep has played so far, each with its verdict."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from killpoint.base.errors import Cancelled
from killpoint.engine.pool import Played, TrialPool
from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain
from killpoint.model.history import History
from killpoint.results import known, verdicts
from killpoint.results.models import TrialResult
from killpoint.testbed.testbed import Testbed

ATTEMPTS = 3  # at a trial whose step did not come
Cause = tuple[str, str]  # an alias, and what is wrong with it


def causes(result: TrialResult) -> set[Cause]:
    return {(violation.alias, violation.cause) for violation in result.violations}


@dataclass
class Entry:
    chain: Chain
    result: TrialResult
    blank: History  # what it was played from


class SweepTrials:
    def __init__(
        self, sweep: Sweep, testbed: Testbed, pool: TrialPool, accepted: Sequence[known.Known]
    ) -> None:
        self.sweep = sweep
        self.pool = pool
        self.entries: list[Entry] = []
        self.unreached: list[str] = []  # what was left out, and why
        self._testbed = testbed
        self._accepted = accepted

    def history(self, played: Played) -> History:
        return self.pool.history(self.sweep, played)

    def judge(self, chain: Chain, played: Played, history: History | None = None) -> TrialResult:
        sweep = self.sweep
        history = history or self.pool.history(sweep, played)
        result = verdicts.judge(
            history,
            sweep.checks,
            self._accepted,
            id=sweep.trial_id(chain),
            suite=sweep.suite,
            named=sweep.named,
        )
        result.history = played
        return result

    def play(self, chains: Sequence[Chain], blank: History) -> Iterator[Entry]:
        pool, sweep = self.pool, self.sweep
        together_first = sorted(chains, key=lambda chain: any(fault.exclusive for fault in chain))
        for chain, future in [(chain, pool.trial(sweep, blank, chain)) for chain in together_first]:
            with contextlib.suppress(Cancelled):
                played = future.result()
                for attempt in range(1, ATTEMPTS + 1):
                    result = self.judge(chain, played, history := pool.history(sweep, played))
                    did_nothing = not (history.problems or result.violations) and verdicts.misfires(history)
                    if not (did_nothing and sweep.job.is_operator and attempt < ATTEMPTS):
                        break
                    played = pool.trial(sweep, blank, chain, attempt).result()
                is_implied = result.verdict == "inconclusive" and any(fault.implied for fault in chain)
                if is_implied and verdicts.none_applies(history, sweep.checks):
                    self.unreached.append(f"no check of this sweep can judge {chain[-1].spec}")
                else:
                    yield Entry(chain, result, blank)
        self._testbed.check_cancelled()
