"""Where a run takes place, and what the user chose about that place."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Site(BaseModel):
    """Mappings are by the name of a scheduler or a program."""

    model_config = ConfigDict(frozen=True)

    cluster: Literal["local", "kind", "existing"] = "local"
    kubernetes: str | None = None
    scheduler_config: dict[str, Path] = {}
    quota: dict[str, str] = {}

    program: dict[str, Path] = {}
    port: int | None = None

    kind_config: Path | None = None
    kind_image: str | None = None
    kind_name: str | None = None
    kind_load: list[str] = []
    chart: dict[str, str] = {}
    values: dict[str, list[Path]] = {}
    image: dict[str, str] = {}

    kubeconfig: Path | None = None
    context: str | None = None
    restart_schedulers: bool = False

    def differences(self, kept: "Site") -> list[str]:
        """The options given here that a kept cluster was not started with."""
        return [
            f"--{name.replace('_', '-')}"
            for name, value in self
            if value and name != "quota" and value != getattr(kept, name)
        ]
