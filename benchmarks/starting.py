"""How soon a command gets going."""

import statistics
from collections.abc import Iterator

from benchmarks import bare
from benchmarks.bench import Bench, Row

_ROUNDS = 5


def _to_first_trial(bench: Bench) -> float:
    ran = bench.run("sweep", "--", "sh", "-c", "date +%s.%N > started; exit 1", status=3)
    return float((bench.folder / "started").read_text()) - ran.began


def first_trial(bench: Bench) -> Iterator[Row]:
    _to_first_trial(bench)  # gets the binaries, and into the page cache
    rounds = [(bare.control_plane(), _to_first_trial(bench)) for _ in range(_ROUNDS)]
    baseline, cold = map(statistics.median, zip(*rounds, strict=True))
    yield Row("command start to first trial", "s", cold, baseline, most=1.3)
    bench.keep_cluster()
    kept = statistics.median(_to_first_trial(bench) for _ in range(_ROUNDS))
    yield Row("the same with a kept cluster", "s", kept, baseline, most=0.3)


def help_text(bench: Bench) -> Iterator[Row]:
    yield Row(
        "`killpoint --help`", "s", statistics.median(bench.command("--help")[1] for _ in range(_ROUNDS))
    )
