"""Getting programs: what is cached is whole and verified, and a failure says what to do."""

import dataclasses
import functools
import hashlib
import http.server
import io
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from killpoint import programs
from killpoint.base.errors import Unavailable, UsageError
from killpoint.programs import cache, conda, golang
from killpoint.programs.pins import PACKAGES, Module, Target

ETCD = PACKAGES["etcd"]
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="Go is not on PATH")


@pytest.fixture
def entries(tmp_path, monkeypatch):
    """Switches to an empty cache, and gives a function that lists it."""
    root = tmp_path / "cache"
    monkeypatch.setenv("KILLPOINT_CACHE", str(root))
    return lambda: sorted(path.name for path in root.glob("*") if path.name != ".locks")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """An empty channel on loopback."""
    folder = tmp_path / "channel" / "linux-64"
    folder.mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("KILLPOINT_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield folder
        server.shutdown()


def publish(mirror):
    """Put a small package under the pinned etcd's file name."""
    file = mirror / f"etcd-{ETCD.version}-{ETCD.build}.{ETCD.format}"
    with tarfile.open(file, "w:bz2") as archive:
        member = tarfile.TarInfo("bin/etcd")
        member.size = 5
        archive.addfile(member, io.BytesIO(b"other"))
    return file


def test_the_pinned_kubectl_runs():
    said = subprocess.check_output([programs.find("kubectl", {}), "version", "--client"], text=True)
    assert f"v{programs.version('kubectl')}" in said
    assert programs.cached("kubectl")


def test_a_warm_cache_needs_no_channel_and_no_rattler(mirror, monkeypatch):
    channel = os.environ["KILLPOINT_CONDA_CHANNEL"]
    monkeypatch.undo()
    path = programs.find("etcd", {})
    script = "import sys, killpoint.programs as p; print(p.find('etcd', {}), 'rattler' in sys.modules)"
    env = {**os.environ, "KILLPOINT_CONDA_CHANNEL": channel}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == f"{path} False\n"


def test_a_mirror_serves_a_package_with_the_right_hash(entries, mirror):
    package = dataclasses.replace(ETCD, sha256=hashlib.sha256(publish(mirror).read_bytes()).hexdigest())
    assert (conda.install(package) / "bin/etcd").read_bytes() == b"other"
    assert entries() == [package.key]


def test_a_failed_download_says_what_to_do_and_leaves_nothing(entries, mirror):
    with pytest.raises(Unavailable, match=r"cannot get etcd.*404.*doctor --install.*--program etcd=PATH"):
        programs.find("etcd", {})
    assert entries() == []
    assert not programs.cached("etcd")


def test_a_mirrors_password_stays_out_of_the_message(entries, mirror, monkeypatch):
    channel = os.environ["KILLPOINT_CONDA_CHANNEL"].replace("://", "://me:hunter2@")
    monkeypatch.setenv("KILLPOINT_CONDA_CHANNEL", channel)
    with pytest.raises(Unavailable, match="404") as caught:
        programs.find("etcd", {})
    assert "hunter2" not in str(caught.value)


def test_a_wrong_hash_is_refused(entries, mirror):
    publish(mirror)
    with pytest.raises(Unavailable, match=f"not the pinned {ETCD.sha256}"):
        programs.find("etcd", {})
    assert entries() == []


def test_a_truncated_package_is_refused(entries, mirror):
    file = publish(mirror)
    file.write_bytes(file.read_bytes()[:40])
    with pytest.raises(Unavailable, match="the download of etcd"):
        programs.find("etcd", {})
    assert entries() == []


def test_another_platform_is_told_so(entries, mirror, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(Unavailable, match=r"x86_64 only, and this is Linux riscv64.*--program"):
        programs.find("etcd", {})


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KILLPOINT_CACHE", str(tmp_path / "file"))
    with pytest.raises(Unavailable, match="KILLPOINT_CACHE"):
        programs.find("etcd", {})


def test_an_entry_is_made_once_however_many_ask(entries):
    filled = []
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cache.entry("thing", filled.append), range(4)))
    assert len(filled) == len(folders) == 1
    assert entries() == ["thing"]


def test_a_kill_leaves_no_half_written_entry(entries):
    script = (
        "import os; from killpoint.programs import cache\n"
        "cache.entry('thing', lambda folder: ((folder / 'half').touch(), os.kill(os.getpid(), 9)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert not cache.has("thing")
    deadline = time.monotonic() + 20
    while entries() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert entries() == []


def test_an_override_is_used_as_it_is_and_does_not_claim_the_pin(entries):
    own = {"kueue": Path(sys.executable)}
    assert programs.find("kueue", own) == Path(sys.executable)
    assert programs.version("kueue", own) == "custom"
    assert entries() == []


def test_bad_names_and_paths_are_usage_errors(tmp_path):
    with pytest.raises(UsageError, match="choose from etcd"):
        programs.find("kubelet", {})
    for path in (tmp_path, tmp_path / "absent", Path(__file__)):
        with pytest.raises(UsageError, match="not an executable file"):
            programs.find("etcd", {"etcd": path})


def test_without_go_or_a_channel_a_build_is_unavailable(entries, mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match=r"cannot get kueue.*download of go-.*--program kueue=PATH"):
        programs.find("kueue", {})
    assert entries() == []


@needs_go
def test_a_failed_build_gives_gos_reason_and_advice(entries, mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("GOPROXY", "off")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    # A Go that is too old is replaced, which fails here as well.
    reason = r"(GOPROXY=off|download of go-)"
    with pytest.raises(Unavailable, match=rf"cannot get yunikorn.*{reason}.*--program yunikorn=PATH"):
        programs.find("yunikorn", {})
    assert entries() == []


@needs_go
def test_a_module_is_built_and_a_changed_pin_is_another_entry(entries, tmp_path, monkeypatch):
    monkeypatch.setenv("GOPROXY", "off")
    source, pins = tmp_path / "source", tmp_path / "pins"
    files = {
        source / "go.mod": "module hello.invalid/hello\n",
        source / "cmd/main.go": 'package main\nfunc main() { println("hello") }\n',
        source / "crds/a.yaml": "---\nkind: CustomResourceDefinition\n",
        pins / "go.sum": "",
        pins
        / "go.mod": "module pins.invalid/hello\n\ngo 1.17\n\nrequire (\n\thello.invalid/hello v1.2.3\n)\n"
        f"\nreplace hello.invalid/hello => {source}\n",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    module = Module(
        "hello", "hello.invalid/hello", "1.2.3", {"hello": Target("cmd", 1)}, pins, ["crds/*.yaml"]
    )

    binary = golang.build(module, "hello")
    assert subprocess.run([binary], capture_output=True, text=True).stderr == "hello\n"
    assert golang.manifests_file(module).read_text() == '[{"kind": "CustomResourceDefinition"}]'

    (source / "cmd/main.go").write_text("package main\nfunc main() { missing() }\n")
    assert golang.build(module, "hello") == binary
    (pins / "go.sum").write_text("\n")
    with pytest.raises(Unavailable, match="undefined: missing"):
        golang.build(module, "hello")
    assert len(entries()) == 2


@needs_go
def test_another_release_is_resolved_with_its_own_replacements(entries, tmp_path, monkeypatch):
    """As Volcano's and YuniKorn's do, it needs a version of a dependency that exists only by replacement."""
    needs = "require dep.invalid/dep v0.0.0\nreplace dep.invalid/dep => dep.invalid/dep v1.1.0\n"
    main = 'package main\nimport "dep.invalid/dep"\nfunc main() { println(dep.Word) }\n'
    for path, version, more, files in (
        ("hello.invalid/hello", "v1.3.0", needs, {"cmd/main.go": main}),
        ("dep.invalid/dep", "v1.1.0", "", {"dep.go": 'package dep\nconst Word = "newer"\n'}),
    ):
        (folder := tmp_path / "proxy" / path / "@v").mkdir(parents=True)
        (folder / f"{version}.info").write_text(f'{{"Version": "{version}"}}')
        (folder / f"{version}.mod").write_text(go_mod := f"module {path}\ngo 1.24\n{more}")
        with zipfile.ZipFile(folder / f"{version}.zip", "w") as archive:
            for name, text in (files | {"go.mod": go_mod}).items():
                archive.writestr(f"{path}@{version}/{name}", text)
    settings = {"GOPROXY": (tmp_path / "proxy").as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    for name, value in (settings | {"GOMODCACHE": str(tmp_path / "modules")}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "go.mod").write_text("module pins.invalid/hello\ngo 1.17\n")
    (tmp_path / "go.sum").touch()
    pinned = Module("hello", "hello.invalid/hello", "1.2.3", {"hello": Target("cmd", 1)}, tmp_path)

    other = golang.at(pinned, "1.3.0")
    assert other.version == "1.3.0"
    assert subprocess.run([golang.build(other, "hello")], capture_output=True, text=True).stderr == "newer\n"
    with pytest.raises(Unavailable, match=r"hello@v9\.9\.9"):
        golang.at(pinned, "9.9.9")
