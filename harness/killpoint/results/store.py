"""A run's folder: report.json, and a history for each trial."""

import contextlib
import json
import os
import re
import tempfile
import time
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError

from killpoint.base import documents, limits
from killpoint.base.errors import KillpointError, UsageError
from killpoint.kube import objects
from killpoint.model.history import History
from killpoint.results import scrub
from killpoint.results.models import Report

RUNS = Path("killpoint-runs")
Stored = TypeVar("Stored", Report, History)
_IDENTITY = ("name", "uid", "resourceVersion")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._root = Path(os.path.realpath(folder))  # `latest` moves on when another run starts

    @classmethod
    def create(cls, out: Path | None) -> "Store":
        try:
            if out is None:
                RUNS.mkdir(exist_ok=True)
                out = RUNS / Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=RUNS)).name
                with contextlib.suppress(OSError):  # a convenience that another run may be racing for
                    (link := out / "latest").symlink_to(out.name)
                    link.replace(RUNS / "latest")
            (out / "histories").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"cannot write results to {out or RUNS}: {error.strerror}. Use --out."
            ) from error
        return cls(out)

    def write(self, name: str, text: str) -> None:
        """Whole or not at all, however killpoint is stopped."""
        path = self._root / name
        draft = path.with_name(f".{path.name}.part")
        try:
            path.parent.mkdir(exist_ok=True)
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise KillpointError(f"cannot write {self.folder / name}: {error.strerror}") from error

    def save_report(self, report: Report) -> None:
        scrub.report(report)
        self.write("report.json", _dump(report, indent=1))

    def save_history(self, trial_id: str, history: History) -> str:
        name = "histories/" + re.sub(r"[^\w.+-]", "_", f"{trial_id[:200]}.{history.namespace}.json")
        self.write(name, _dump(scrub.history(history)))
        return name

    def report(self) -> Report:
        if self._root.is_file():
            raise UsageError(f"{self.folder} is a file. Give the folder of a run, which holds report.json.")
        report = self._load("report.json", Report)
        for trial in report.trials:
            if trial.history and not self.holds(trial.history):
                raise UsageError(
                    f"{self.folder / 'report.json'} is refused: the history of {trial.id!r}, "
                    f"{trial.history!r}, is outside the run's folder"
                )
        return report

    def history(self, name: str) -> History:
        if not self.holds(name):
            raise UsageError(f"the history {name!r} is outside the run's folder, {self.folder}")
        history = self._load(name, History)
        if flaw := _flaw(history):
            raise UsageError(f"{self.folder / name} is damaged: {flaw}")
        return history

    def holds(self, path: str | Path) -> bool:
        """Whether a path, taken from the folder and with its links followed, stays in it."""
        return "\0" not in str(path) and Path(os.path.realpath(self._root / path)).is_relative_to(self._root)

    def _load(self, name: str, model: type[Stored]) -> Stored:
        path = self.folder / name
        try:
            text = documents.read_text(self._root / name, limits.STORED_MIB)
            data = objects.parse(text)
        except UsageError as error:
            raise UsageError(str(error).replace(str(self._root / name), str(path), 1)) from error
        except RecursionError:
            raise UsageError(f"{path} is damaged: it is nested too deeply") from None
        except ValueError as error:
            cause = "is cut short" if text.count("{") > text.count("}") else f"is not JSON ({error})"
            raise UsageError(f"{path} is damaged: it {cause if text.strip() else 'is empty'}") from error
        if not isinstance(data, dict) or "schema" not in data:
            raise UsageError(f"{path} is not a killpoint {model.__name__.lower()}: it has no `schema`")
        if data["schema"] != 1:
            raise UsageError(
                f"{path} has schema {data['schema']!r}, and this killpoint reads 1. Upgrade killpoint."
            )
        try:
            return model.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            if first["type"] == "extra_forbidden":
                raise UsageError(
                    f"{path} has {place}, which this killpoint does not know. Upgrade killpoint."
                ) from error
            raise UsageError(f"{path} is damaged: {place}: {first['msg']}") from error


def _flaw(history: History) -> str | None:
    """What every reader of a history relies on, and its types do not say."""
    for index, version in enumerate(history.versions):
        metadata = version.object.get("metadata")
        for fields, keys in ((version.object, ("apiVersion", "kind")), (metadata, _IDENTITY)):
            for key in keys:
                if not (isinstance(fields, dict) and isinstance(fields.get(key), str)):
                    return f"versions.{index}.object has no {key}"
    for fault in history.faults:
        if fault.step is not None and not 1 <= fault.step <= len(history.plan):
            return f"it has a fault at step {fault.step}, and its plan has no such step"
    return None


def _dump(model: BaseModel, indent: int | None = None) -> str:
    try:
        return model.model_dump_json(by_alias=True, indent=indent) + "\n"
    except PydanticSerializationError:  # an argument that is not UTF-8, which only an escape can hold
        return json.dumps(model.model_dump(by_alias=True), indent=indent, default=str) + "\n"
