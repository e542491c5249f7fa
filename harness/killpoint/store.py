"""A run's folder: report.json, and a history for each trial."""

import contextlib
import json
import re
import tempfile
import time
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from killpoint import documents
from killpoint.errors import KillpointError, UsageError
from killpoint.history import History
from killpoint.results import Report

RUNS = Path("killpoint-runs")
Stored = TypeVar("Stored", Report, History)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._root = folder.absolute()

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
        try:
            (draft := path.with_name(f".{path.name}.part")).write_text(text, encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            raise KillpointError(f"cannot write {self.folder / name}: {error.strerror}") from error

    def save_report(self, report: Report) -> None:
        self.write("report.json", _dump(report, indent=1))

    def save_history(self, trial_id: str, history: History) -> str:
        # A job's environment is where its credentials are. A replay reads it from the subject file again.
        job = history.job.model_copy(update={"env": dict.fromkeys(history.job.env, "[hidden]")})
        name = "histories/" + re.sub(r"[^\w.+-]", "_", trial_id)[:200] + f".{history.namespace}.json"
        self.write(name, _dump(history.model_copy(update={"job": job})))
        return name

    def report(self) -> Report:
        return self._load("report.json", Report)

    def history(self, name: str) -> History:
        return self._load(name, History)

    def _load(self, name: str, model: type[Stored]) -> Stored:
        path = self.folder / name
        try:
            data = json.loads(documents.read_text(self._root / name))
        except ValueError as error:
            raise UsageError(f"{path} is damaged: it is not JSON ({error})") from error
        if not isinstance(data, dict) or "schema" not in data:
            raise UsageError(f"{path} is not a killpoint {model.__name__.lower()}: it has no `schema`")
        if data["schema"] != 1:
            raise UsageError(
                f"{path} has schema {data['schema']}, and this killpoint reads 1. Upgrade killpoint."
            )
        try:
            return model.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(
                f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}"
            ) from error


def _dump(model: BaseModel, indent: int | None = None) -> str:
    return model.model_dump_json(by_alias=True, indent=indent) + "\n"
