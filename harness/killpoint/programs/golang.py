"""Builds a program from its pinned Go module, and takes the module's manifests."""

import contextlib
import json
import re
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from killpoint.base.errors import Unavailable
from killpoint.base.progress import step
from killpoint.process import processes
from killpoint.programs import cache, conda
from killpoint.programs.pins import PACKAGES, Module

_TIMEOUT_SECONDS = 2 * 3600
_MANIFESTS = "manifests.json"  # Kueue's take seconds to parse as YAML


class _GoWorkspace:
    """A scratch copy of a module's pins, and a Go that is new enough for them."""

    def __init__(self, module: Module, folder: Path) -> None:
        self.folder = folder
        self._env = processes.child_env(
            {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOWORK": "off", "GOTMPDIR": str(folder)}
        )
        self._env.setdefault("GOGC", "400")  # the compiler then spends less of its time collecting garbage
        for foreign in ("GOOS", "GOARCH", "GO111MODULE"):
            self._env.pop(foreign, None)
        self._go = shutil.which("go") or ""
        if not self._go or not self._at_least(module.go_version):
            self._go = str(conda.install(PACKAGES["go"]) / PACKAGES["go"].programs["go"])
            self._env.pop("GOROOT", None)
        for name in ("go.mod", "go.sum"):
            shutil.copyfile(module.folder / name, folder / name)

    def _at_least(self, version: str) -> bool:
        try:
            found = re.search(r"go version go(\d+(?:\.\d+)*)", self.go("version"))
        except Unavailable:
            return False
        return found is not None and Version(found[1]) >= Version(version)

    def go(self, *args: str, watch: Callable[[str], None] | None = None) -> str:
        """Run go and return its output. `watch` is shown the output so far, again and again."""
        log = self.folder / "go.log"
        with log.open("wb") as output:
            try:
                process = processes.Process([self._go, *args], env=self._env, cwd=self.folder, output=output)
            except OSError as error:
                raise Unavailable(f"cannot run {self._go}: {error.strerror}") from error
        try:
            deadline = time.monotonic() + _TIMEOUT_SECONDS
            while (status := process.poll()) is None:
                if time.monotonic() > deadline:
                    raise Unavailable(f"`go {args[0]}` did not end within {_TIMEOUT_SECONDS // 3600} hours")
                if watch:
                    watch(log.read_text(errors="replace"))
                time.sleep(0.25 if watch else 0.02)
        finally:
            process.kill()
        text = log.read_text(errors="replace")
        if status != 0:
            raise Unavailable(f"`go {args[0]}` ended with status {status}: {_error_lines(text)}")
        return text


def _error_lines(output: str) -> str:
    """Go's first errors, without the modules and packages that it lists as it works."""
    lines = [line.strip() for line in output.splitlines()]
    errors = [line for line in lines if " " in line and not line.startswith("go: downloading")]
    return " ".join(errors[:3])[:600] or "it gave no reason"


@contextlib.contextmanager
def _workspace(module: Module) -> Iterator[_GoWorkspace]:
    # In the cache, since /tmp is often too small for a link.
    folder = processes.scratch(".build-", cache.root())
    try:
        yield _GoWorkspace(module, folder)
    finally:
        processes.discard(folder)


def pins_key(module: Module, version: str) -> str:
    return f"{module.name}-pins-{version}"


def at(module: Module, version: str) -> Module:
    """Another release. No hash of ours covers it, so Go checks it against its checksum database."""
    other = replace(module, version=version)

    def fill(folder: Path) -> None:
        with _workspace(module) as workspace, step(f"Resolving {module.name} {version}", 30):
            release = f"{module.path}@v{version}"
            workspace.go("mod", "download", release)
            its_file = workspace.go("list", "-m", "-f={{.GoMod}}", release).splitlines()[-1]
            theirs = json.loads(workspace.go("mod", "edit", "-json", its_file))
            lines = [f"module killpoint.invalid/{module.name}", f"go {theirs['Go']}"]
            # Go ignores a dependency's replacements. What it takes from a folder is released beside it.
            for old, new in ((each["Old"], each["New"]) for each in theirs.get("Replace") or ()):
                sibling = f"{old['Path']} v{other.expand(module.siblings)}"
                target = f"{new['Path']} {new['Version']}" if "Version" in new else sibling
                lines.append(f"replace {old['Path']} => {target}")
            (workspace.folder / "go.mod").write_text("\n".join([*lines, ""]))
            workspace.go(
                "get", "-tool", *(f"{_package(module, name)}@v{version}" for name in module.programs)
            )
            for name in ("go.mod", "go.sum"):
                shutil.copyfile(workspace.folder / name, folder / name)

    return replace(other, folder=cache.entry(pins_key(module, version), fill))


def _package(module: Module, program: str) -> str:
    return f"{module.path}/{module.programs[program].package}".rstrip("/")


def build_flags(module: Module) -> list[str]:
    """No debug information. The standard library is always optimised, so that all modules share it."""
    usual = (
        "-dwarf=false -c=1"  # packages compile side by side already, and threads within one cost a fifth more
    )
    compiler = [f"all={usual}"] if module.optimised else [f"all=-N -l {usual}", f"std={usual}"]
    variables = (f"-X {name}={module.expand(value)}" for name, value in module.variables.items())
    return [
        *("-mod=readonly", "-buildvcs=false", "-trimpath"),
        *(f"-gcflags={flags}" for flags in compiler),
        f"-ldflags={' '.join(['-s', '-w', *variables])}",
    ]


def build(module: Module, program: str) -> Path:
    target, package = module.programs[program], _package(module, program)

    def fill(folder: Path) -> None:
        with (
            _workspace(module) as workspace,
            step(f"Building {program} {module.version}, once", estimate=target.seconds) as progress,
        ):
            listed = workspace.go(
                *("list", "-mod=readonly", "-buildvcs=false", "-deps", package),
                watch=lambda text: progress.update(f"{text.count('go: downloading')} modules downloaded"),
            )
            needed = {line for line in listed.splitlines() if " " not in line}

            def show(text: str) -> None:  # -v leaves out what Go has in its own cache
                progress.update(f"{len(needed & set(text.splitlines()))} of at most {len(needed)} packages")

            workspace.go(
                "build", *build_flags(module), "-v", "-o", str(folder / program), package, watch=show
            )

    return cache.entry(module.key(program), fill) / program


def manifests_key(module: Module) -> str:
    return module.key(f"{module.name}-manifests")


def manifests_file(module: Module) -> Path:
    """A JSON list of the module's manifests. Getting it compiles nothing."""

    def fill(folder: Path) -> None:
        import yaml  # with a warm cache the cluster starts without it

        with (
            _workspace(module) as workspace,
            step(f"Downloading the manifests of {module.name} {module.version}", 10),
        ):
            workspace.go("mod", "download", module.path)
            source = Path(
                workspace.go("list", "-mod=readonly", "-m", "-f={{.Dir}}", module.path).splitlines()[-1]
            )
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            manifests: list[dict[str, Any]] = [
                document
                for pattern in module.manifests
                for file in sorted(source.glob(pattern))
                for document in yaml.load_all(file.read_bytes(), loader)
                if document
            ]
        if not manifests:
            raise Unavailable(
                f"{module.path} {module.version} has no manifests in {', '.join(module.manifests)}"
            )
        (folder / _MANIFESTS).write_text(json.dumps(manifests))

    return cache.entry(manifests_key(module), fill) / _MANIFESTS
