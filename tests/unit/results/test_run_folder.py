"""A folder of results loses killpoint's old files, and never anyone else's."""

import hashlib

import pytest

from killpoint.base.errors import UsageError
from killpoint.results.run_folder import RunFolder

UNLISTED = {
    "report.json": '{\n "schema": 1,\n "environment": {"killpoint": "0.1.0"}}',
    "junit.xml": '<?xml version="1.0"?>\n<testsuites name="killpoint" tests="1"/>',
    "report.md": "# killpoint: 3 pass",
    "report.html": "<!doctype html>\n<title>killpoint: 3 pass</title>",
    "histories/clean.kp-0123abcd.json": '{"schema":1}',
    "logs/etcd.log": "ready",
}
USERS = {"notes.md": "mine", "logs/app.log": "mine", "histories/rome.json": "mine"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != RunFolder.ledger)
    return {str(path.relative_to(folder)): path.read_text() for path in found}


@pytest.mark.parametrize("listed", [True, False], ids=["with a ledger", "of version 0.1.0"])
def test_a_reused_folder_loses_the_last_run_and_nothing_else(tmp_path, listed):
    put(tmp_path, USERS)
    if listed:
        first = RunFolder.create(tmp_path)
        for name in [*UNLISTED, "report.json"]:
            first.write(name, f"any {name}")
    else:
        put(tmp_path, UNLISTED)
    RunFolder.create(tmp_path)
    assert files(tmp_path) == USERS


@pytest.mark.parametrize("name", ["report.json", "junit.xml", "report.md", "report.html"])
def test_a_users_file_in_the_way_is_refused_and_kept(tmp_path, name):
    put(tmp_path, {name: "mine"})
    with pytest.raises(UsageError, match=f"{name} is not as killpoint wrote it"):
        RunFolder.create(tmp_path)
    assert files(tmp_path) == {name: "mine"}


def test_an_edited_report_is_kept_and_the_old_verdict_is_not(tmp_path):
    first = RunFolder.create(tmp_path)
    first.write("junit.xml", "green")
    first.write("report.md", "green")
    put(tmp_path, {"report.md": "green, and my notes"})
    with pytest.raises(UsageError):
        RunFolder.create(tmp_path)
    assert files(tmp_path) == {"report.md": "green, and my notes"}


def test_a_file_that_appears_during_the_run_is_neither_replaced_nor_removed(tmp_path):
    run = RunFolder.create(tmp_path)
    run.write("histories/a.json", "ours")
    put(tmp_path, {"report.md": "mine"})
    with pytest.raises(UsageError):
        run.write("report.md", "ours")
    run.remove("report.md")
    run.remove("histories/a.json")
    assert files(tmp_path) == {"report.md": "mine"}


@pytest.mark.parametrize("name", ["histories", "logs", "report.md", RunFolder.ledger])
def test_no_write_follows_a_link(tmp_path, name):
    out, outside = tmp_path / "out", tmp_path / "outside"
    out.mkdir()
    outside.mkdir()
    (out / name).symlink_to(outside / "new" if "." in name else outside)
    with pytest.raises(UsageError, match="symbolic link"):
        RunFolder.create(out).write("logs/etcd.log", "ours")
    assert not files(outside)


def test_no_ledger_leads_a_delete_outside(tmp_path):
    put(tmp_path, {"outside/a": "mine"})
    names = ["../outside/a", "link/a", str(tmp_path / "outside/a")]
    digest = hashlib.sha256(b"mine").hexdigest()
    put(tmp_path / "out", {RunFolder.ledger: "\n".join(f"{digest}  {name}" for name in names)})
    (tmp_path / "out/link").symlink_to(tmp_path / "outside")
    RunFolder.create(tmp_path / "out")
    assert files(tmp_path / "outside") == {"a": "mine"}
