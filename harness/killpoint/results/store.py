"""A run's folder: report.json, and a history for each trial."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from killpoint.base import documents, limits
from killpoint.base.errors import UsageError
from killpoint.kube import objects
from killpoint.model.history import SCHEMA, History
from killpoint.results import migration, scrub
from killpoint.results.models import Report
from killpoint.results.run_folder import RUNS as RUNS
from killpoint.results.run_folder import RunFolder

Stored = TypeVar("Stored", Report, History)
_Readers = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]  # by schema
_REPORT, _HISTORY = TypeAdapter(Report), TypeAdapter(History)
_IDENTITY = ("name", "uid", "resourceVersion")


class Store(RunFolder):
    def save_report(self, report: Report) -> None:
        scrub.report(report)
        self.write("report.json", _dump(_REPORT, report, indent=1))

    def save_history(self, trial_id: str, history: History) -> str:
        name = "histories/" + re.sub(r"[^\w.+-]", "_", f"{trial_id[:200]}.{history.namespace}.json")
        self.replace_history(name, history)
        return name

    def replace_history(self, name: str, history: History) -> None:
        self.write(name, _dump(_HISTORY, scrub.history(history)))

    def report(self) -> Report:
        if self._root.is_file():
            raise UsageError(f"{self.folder} is a file. Give the folder of a run, which holds report.json.")
        report = self._load("report.json", _REPORT, "report", {1: dict})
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
        history = self._load(name, _HISTORY, "history", {1: migration.history, SCHEMA: dict})
        if flaw := _flaw(history):
            raise UsageError(f"{self.folder / name} is damaged: {flaw}")
        return history

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Checks trust the shape of what the API server sent, which damage to a history can change."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"{self.folder / name} is damaged: it cannot be judged ({error!r})") from error

    def _load(self, name: str, model: TypeAdapter[Stored], what: str, readers: _Readers) -> Stored:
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
            raise UsageError(f"{path} is not a killpoint {what}: it has no `schema`")
        if data["schema"] not in list(readers):
            reads = " and ".join(map(str, readers))
            raise UsageError(
                f"{path} has schema {data['schema']!r}, and this killpoint reads {reads}. Upgrade killpoint."
            )
        try:
            return model.validate_python(readers[data["schema"]](data))
        except (LookupError, TypeError, AttributeError) as error:
            raise UsageError(f"{path} is damaged: it is not what its schema says ({error!r})") from error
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


def _dump(model: TypeAdapter[Stored], value: Stored, indent: int | None = None) -> str:
    try:
        return model.dump_json(value, by_alias=True, indent=indent).decode() + "\n"
    except PydanticSerializationError:  # an argument that is not UTF-8, which only an escape can hold
        return json.dumps(model.dump_python(value, by_alias=True), indent=indent, default=str) + "\n"
