"""A program's record.yaml: how to install it, its bugs, and the sweeps that show them."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from killpoint.base import documents

CORPUS = Path(__file__).parents[1]
LEAST_RATE = 8  # of 10 replays


class _Entry(documents.Entry, BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=lambda name: name.replace("_", "-"))


class Install(_Entry):
    """Each text may have $VERSION. Those after `module` may also have $SOURCE and $SITE."""

    pip: list[str] = []  # requirements. $SITE is the site-packages that has them
    module: str = ""  # a Go module, as PATH@VERSION. $SOURCE is its folder
    build: dict[str, str] = {}  # by the program's name on PATH, its package in that module
    pinned: list[str] = []  # programs that killpoint itself can get, in the release of $VERSION
    env: dict[str, str] = {}  # these may also have $STATE, a folder of the installation's own
    prepare: str = ""  # a command that is run once


class Bug(_Entry):
    """One cause in the program's source."""

    reports: dict[str, str] = {}  # by name, the address
    what: str
    cause: str
    seen: str = ""  # how the effect was seen without killpoint's checks
    rate: Annotated[int, Field(ge=0, le=10)] | None = None  # of 10 replays
    intended: str = ""  # where upstream says so

    @property
    def counts(self) -> bool:
        return bool(self.seen) and (self.rate or 0) >= LEAST_RATE and not self.intended


class Sweep(_Entry):
    name: str
    version: str = ""  # if not the record's
    install: Install | None = None  # if not the record's
    command: str = ""  # if not the record's
    options: str = ""
    whole: bool = False  # it takes long, and runs only with --whole
    recorded: bool = True  # false until it has been run to its end, so that no page claims its result
    finds: dict[str, str] = {}  # by finding, as `CAUSE ALIAS`, the bug
    may_find: dict[str, str] = {}  # the same for races, which a sweep can miss
    fixed: list[str] = []  # the bugs that this release no longer has


class Record(_Entry):
    title: str
    version: str
    about: str
    install: Install = Install()
    command: str  # killpoint's arguments, in the program's folder. A sweep's options follow
    bugs: dict[str, Bug] = {}
    sweeps: Annotated[list[Sweep], Field(min_length=1)]

    def version_of(self, sweep: Sweep) -> str:
        return sweep.version or self.version

    def arguments(self, sweep: Sweep) -> str:
        return f"{sweep.command or self.command} {sweep.options}".strip()

    def showing(self, bug: str) -> list[Sweep]:
        return [sweep for sweep in self.sweeps if bug in (sweep.finds | sweep.may_find).values()]

    @model_validator(mode="after")
    def _bugs_and_sweeps_agree(self) -> Self:
        if len({sweep.name for sweep in self.sweeps}) < len(self.sweeps):
            raise ValueError("two sweeps have the same name")
        for index, sweep in enumerate(self.sweeps):
            for name in {*sweep.finds.values(), *sweep.may_find.values(), *sweep.fixed} - self.bugs.keys():
                raise documents.Mistake(f"there is no bug {name!r}", "sweeps", index)
        found = {name for sweep in self.sweeps if not sweep.whole for name in sweep.finds.values()}
        for name, bug in self.bugs.items():
            if not self.showing(name):
                raise documents.Mistake("no sweep shows it", "bugs", name)
            if bug.counts and name not in found:
                raise documents.Mistake(
                    "it counts, so a sweep that is not `whole` has to find it", "bugs", name
                )
        return self


def load() -> dict[str, Record]:
    """By the name of its folder, each program's record."""
    return {file.parent.name: documents.load(file, Record) for file in sorted(CORPUS.glob("*/record.yaml"))}
