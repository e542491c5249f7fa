"""Whether a sweep of a real operator keeps the cores busy with the subject and the cluster."""

import os
import shlex
from collections.abc import Iterator

from corpus.runner import installs, records

from benchmarks.bench import CORPUS, Bench, Row
from killpoint.model.job import Times


def _all_faults(bench: Bench, program: str, *options: str) -> Row:
    record = records.load()[program]
    variables = installs.install(record.install, record.version)
    bench.env |= variables
    bench.cwd = CORPUS / program
    verb, *arguments = (installs.fill(word, variables) for word in shlex.split(record.command))
    ran = bench.run(verb, *arguments, *options, "--faults", "all", status=None)
    report = ran.store.report()
    assert report.complete, report.errors
    least = ran.others_seconds / len(os.sched_getaffinity(0))
    measure = f"`--faults all` on {record.title}, {len(report.trials)} trials, less `--patience`"
    return Row(measure, "s", ran.seconds - Times().patience, least, most=1.3)


def kuberay(bench: Bench) -> Iterator[Row]:
    bench.command("doctor", "--install")
    yield _all_faults(bench, "kuberay", "--only", "volcano-cluster")


def jobset(bench: Bench) -> Iterator[Row]:
    yield _all_faults(bench, "jobset", "--only", "train")
