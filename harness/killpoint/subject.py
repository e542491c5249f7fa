"""Subjects and their jobs, from a subject file or from the command line."""

import functools
import json
import os
import re
import shlex
import shutil
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from killpoint import crd_files, documents, label_selectors
from killpoint.documents import Entry, Mistake
from killpoint.errors import UsageError
from killpoint.objects import Object

SCHEDULERS = ("volcano", "yunikorn", "kueue")
FEATURES = ("gang", "watches-driver", "recovers-gangs", "flavors", "creates-executors")
_ROLES_NEEDED = {
    "recovers-gangs": ("driver", "executors"),
    "flavors": ("driver",),
    "creates-executors": ("executors",),
}
_BLANK = re.compile(r"\{(server|namespace|kubeconfig|queue|id)\}")


def fill(text: str, values: Mapping[str, str]) -> str:
    return _BLANK.sub(lambda match: values[match[1]], text)


def split(text: str, separator: str) -> list[str]:
    """The parts of a list in one string. A separator inside braces belongs to a JSON value."""
    parts, depth = [""], 0
    for token in re.findall(r'"(?:\\.|[^"\\])*"|.', text, re.DOTALL):  # a JSON string is one token
        depth += (token == "{") - (token == "}")
        if token == separator and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def words(value: Any) -> Any:
    return split(value, ",") if isinstance(value, str) else value


def scheduler_list(names: list[str]) -> list[str]:
    if names == ["none"]:
        return []
    for name in (name.partition("@")[0] for name in names):
        if name == "none":
            raise ValueError("'none' cannot stand beside a scheduler")
        if name not in SCHEDULERS:
            raise ValueError(f"unknown scheduler {name!r}. {documents.suggest(name, (*SCHEDULERS, 'none'))}")
    for name in names:
        if not re.fullmatch(r"\w+(@v?\d[\w.+-]*)?", name):
            raise ValueError(f"{name!r}: after @ comes a version, such as 1.15.0")
    names = list(dict.fromkeys(names))
    if len({name.partition("@")[0] for name in names}) < len(names):
        raise ValueError("a scheduler is named twice, with different versions")
    return names


def _by_scheduler(files: dict[str, Path]) -> dict[str, Path]:
    for name in files.keys() - SCHEDULERS:
        raise ValueError(f"unknown scheduler {name!r}. {documents.suggest(name, SCHEDULERS)}")
    return files


def survivor_list(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not re.fullmatch(r"[A-Z]\w*(/\S+)?", pattern):
            raise ValueError(f"{pattern!r} is neither a kind nor Kind/name, as in ConfigMap/history-*")
    return patterns


def _features(names: list[str]) -> list[str]:
    for name in names:
        if name not in FEATURES:
            raise ValueError(f"unknown feature {name!r}. {documents.suggest(name, FEATURES)}")
    return names


def _selector(value: Any) -> Any:
    if isinstance(value, dict):
        value = ",".join(f"{key}={wanted or ''}" for key, wanted in value.items())
    if isinstance(value, str):
        label_selectors.parse(value)
    return value


def _command(value: Any) -> Any:
    if isinstance(value, str):
        return shlex.split(value.replace("\\\n", " "))
    return value


def _env(value: Any) -> Any:
    return {k: "" if v is None else v for k, v in value.items()} if isinstance(value, dict) else value


Words = Annotated[list[str], BeforeValidator(words)]
Paths = Annotated[list[Path], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Selector = Annotated[str | None, BeforeValidator(_selector)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Roles(Entry):
    model_config = ConfigDict(extra="forbid")

    driver: Selector = None
    executors: Selector = None
    template: Selector = None
    placeholders: Selector = None
    finisher: Selector = None  # the pods whose end ends the job, if not the driver


class JobEntry(Entry, BaseModel):
    """A job as a subject file has it."""

    model_config = ConfigDict(extra="forbid")

    name: str = ""
    command: Annotated[list[str], BeforeValidator(_command)] = []
    image: str | None = None
    env: Annotated[dict[str, str], BeforeValidator(_env)] = {}
    schedulers: Annotated[Words, AfterValidator(scheduler_list)] | None = Field(default=None, alias="with")
    scheduler_config: Annotated[dict[str, Path], AfterValidator(_by_scheduler)] = Field(
        default={}, alias="scheduler-config"
    )
    features: Annotated[Words, AfterValidator(_features)] = []
    roles: Roles = Roles()
    root: str | None = None
    crd: Paths = []
    setup: Paths = []
    apply: Path | None = None
    gang: Path | None = None
    cleanup: Annotated[list[str], BeforeValidator(_command)] = []
    survivors: Annotated[Words, AfterValidator(survivor_list)] = []
    faults: Words = []
    checks: Words = []
    rerun: bool = False
    depth: int = Field(default=1, ge=1, le=2)
    settle: Seconds | None = None
    timeout: Seconds | None = None

    @property
    def scheduler_names(self) -> list[str]:
        return [name.partition("@")[0] for name in self.schedulers or ()]

    @property
    def has_program(self) -> bool:
        """Otherwise it tests its scheduler alone."""
        return bool(self.command or self.image)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.has_program and not (self.gang and self.scheduler_names == ["yunikorn"]):
            raise ValueError("a job needs a `command` or an `image`")
        if "recovers-gangs" in self.features and not self.gang:
            raise ValueError("the feature recovers-gangs needs `gang`, a file with the pods of one gang")
        for feature in self.features:
            for role in _ROLES_NEEDED.get(feature, ()):
                if getattr(self.roles, role) is None:
                    raise ValueError(f"the feature {feature} needs a selector for `{role}` under `roles`")
        return self


class Job(JobEntry):
    """A job with all that a trial needs to know. One with no command tests YuniKorn on its own."""

    model_config = ConfigDict(populate_by_name=True)

    subject: str
    version: str = ""
    folder: Path  # the command's working directory
    file: Path | None = None

    @property
    def scheduler(self) -> str:
        return "+".join(self.scheduler_names) or "default"

    @property
    def is_operator(self) -> bool:
        """Whether it keeps running, and is started again when it dies."""
        return self.apply is not None or not self.has_program

    def executable(self) -> str:
        # Beside this Python too, so that a virtual environment works without being activated.
        search = os.pathsep.join([self.env.get("PATH", os.environ.get("PATH", "")), scripts_folder()])
        program = self.command[0]
        if os.sep in program:
            path = self.folder / program
            if not path.is_file():
                raise UsageError(f"cannot run {program}: there is no file {path}")
            if not os.access(path, os.X_OK):
                raise UsageError(f"cannot run {program}: it is not executable (chmod +x {path})")
            return str(path)
        if found := shutil.which(program, path=search):
            return str(Path(found).absolute())
        hint = " Give the program and each argument as a word of its own." if " " in program else ""
        raise UsageError(f"cannot run {program!r}: no such command on PATH.{hint}")

    def crds(self) -> list[Object]:
        return [crd for path in self.crd for crd in crd_files.read(path)]

    def verify(self) -> None:
        """Report what is wrong with the command or the files before anything is started."""
        for command in filter(None, (self.command, self.cleanup)) if not self.image else ():
            self.model_copy(update={"command": command}).executable()
        self.crds()
        blanks = dict.fromkeys(("server", "namespace", "kubeconfig", "queue", "id"), "x")
        for path in filter(None, [*self.setup, self.apply, self.gang]):
            documents.manifests(path, fill(documents.read_text(path), blanks))


@functools.cache
def scripts_folder() -> str:
    return sysconfig.get_path("scripts")


def inline(name: str, keys: Mapping[str, Any], file: Path) -> Job:
    """A job from the keywords of a marker in a test file."""
    keys = json.loads(
        json.dumps({key.rstrip("_").replace("_", "-"): value for key, value in keys.items()}, default=str)
    )
    try:
        entry = _FileJob.model_validate({"name": name, **keys}, context=file)
    except ValidationError as error:
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        key = str(next(iter(first["loc"]), ""))
        problem = f"{key}: {first['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        if first["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in JobEntry.model_fields.items()]
            problem = f"unknown key {key!r}. {documents.suggest(key, known)}"
        raise UsageError(f"{file.name}: {problem}") from error
    return _placed(entry, file.parent, subject=name)


def _placed(entry: JobEntry, folder: Path, **more: object) -> Job:
    paths = {
        "folder": folder,
        "crd": [folder / file for file in entry.crd],
        "setup": [folder / file for file in entry.setup],
        "apply": entry.apply and folder / entry.apply,
        "gang": entry.gang and folder / entry.gang,
        "scheduler_config": {name: folder / file for name, file in entry.scheduler_config.items()},
    }
    return Job.model_validate(dict(entry) | paths | more)


def _named(jobs: Any) -> Any:
    if isinstance(jobs, dict) and all(isinstance(job, dict) for job in jobs.values()):
        return [{"name": name, **job} for name, job in jobs.items()]
    return jobs


class _FileJob(JobEntry):
    """Checked while the file's lines are still at hand. A stored job may outlive its files."""

    @model_validator(mode="after")
    def _names_what_exists(self, info: ValidationInfo) -> Self:
        from killpoint import checks, faults  # both import this module

        for index, spec in enumerate(self.faults):
            try:
                faults.parse([spec])
            except UsageError as error:
                raise Mistake(str(error), "faults", index) from error
        for index, name in enumerate(self.checks):
            if name not in checks.CHECKS:
                problem = f"unknown check {name!r}. {documents.suggest(name, checks.CHECKS)}"
                raise Mistake(problem, "checks", index)
        assert isinstance(info.context, Path)
        files: dict[str, Sequence[Path | None]] = {
            "crd": self.crd,
            "setup": self.setup,
            "apply": [self.apply],
            "gang": [self.gang],
            "scheduler-config": list(self.scheduler_config.values()),
        }
        for key, names in files.items():
            for index, path in enumerate(info.context.parent / name for name in names if name):
                if not (path.exists() if key == "crd" else path.is_file()):
                    raise Mistake(f"there is no file {path}", key, index)
        return self


class SubjectFile(Entry):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1)
    version: str = ""
    jobs: Annotated[list[_FileJob], BeforeValidator(_named), Field(min_length=1)]

    @model_validator(mode="after")
    def _name_jobs(self) -> Self:
        for index, job in enumerate(self.jobs):
            job.name = job.name or f"job-{index + 1}"
            if any(job.name == earlier.name for earlier in self.jobs[:index]):
                raise Mistake(f"two jobs are named {job.name!r}", "jobs", index, "name")
        return self


def load(path: Path) -> list[Job]:
    """The jobs of every subject in a file."""
    folder = path.absolute().parent
    jobs: dict[tuple[str, str, str], Job] = {}
    for where, subject in documents.load_all(path, SubjectFile):
        for entry in subject.jobs:
            if (key := (subject.name, subject.version, entry.name)) in jobs:
                raise UsageError(f"{where}: the subject {subject.name!r} already has a job {entry.name!r}")
            jobs[key] = _placed(
                entry, folder, subject=subject.name, version=subject.version, file=path.absolute()
            )
    return list(jobs.values())
