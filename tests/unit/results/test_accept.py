"""`killpoint accept` writes entries, and leaves the user's own as they are."""

import json

import pytest
from stored_runs import call, edit, history, run  # noqa: F401

from killpoint.results import fixed, known
from killpoint.results.store import Store

# ruff: noqa: F811

ENTRY = """\
  - reason: late
    subject: client
    job: submit
    cause: no-owner
    alias: ConfigMap/settings-*
    faults: kill-after
"""
OTHER = "{reason: other, subject: another, version: 1.10, check: progress}"
STALE = "{reason: stale, cause: no-owner, alias: Secret/old}"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "known.yaml"


@pytest.fixture
def accept(call, run, file):
    return lambda *options: call("accept", run, "--known-failures", file, *options)


def test_one_entry_accepts_both_checks_and_a_second_call_adds_none(accept, call, run, file):
    assert accept("--reason", "late").status == 0
    assert (text := file.read_text()).endswith("schema: 2\nknown:\n" + ENTRY)
    assert call("judge", run, "--known-failures", file).status == 0
    assert "0 added" in accept("--reason", "again").stdout
    assert file.read_text() == text


def test_comments_and_entries_stay_as_they_were_typed(accept, file):
    start = f"# ours\nknown:  # all\n  # why\n  - {OTHER}  # see the wiki\n"
    stale = "  - cause: no-owner\n    alias: Secret/old\n    reason: >-\n      long\n      ago\n"
    file.write_text(f"{start}{stale}\n# the end\nschema: 1\n")
    outcome = accept("--reason", "late", "--prune")
    assert "dropped: no-owner Secret/old (long ago)" in outcome.stdout
    assert file.read_text() == f"{start}{ENTRY}\n# the end\nschema: 2\n"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# a comment",
        "---\n# a comment\n",
        "# a comment\n---\nknown:\n",
        "schema: 1 # a comment",
        f"known:\n# a comment\n- {STALE}\n# a comment, too\n- {OTHER}\n",
        f"known:\n- {OTHER}  # a comment\n# a comment\n- {STALE}\n# a comment\n- {STALE}\n# a comment\n",
        "schema:\nknown: # a comment\n",
        "known: [] # a comment\nschema: 1\n",
        "known: [\n  # a comment\n]\n",
        "known: null\n",
        "{}",
        "{known: []} # a comment",
        f"known:\n- {STALE}",
        f"known:\r- {STALE}\r- {OTHER}\r",
        f"---\nknown:\n    -\n      {STALE}\n    - {OTHER}\n...\n",
        f"known: [{STALE}, # a comment\n  {OTHER}]\n",
        f"known: [{OTHER}, {STALE}]\n",
        f"known:\n- &a {STALE}\n- {{<<: *a, subject: another, reason: other}}\n",
        f"  known:\n  - {OTHER}\n",
        "known:\n- check: progress\n  subject: another\n  reason: |\n    other\n\n\n",
        '{\n\t"known": [{"reason": "other", "subject": "another", "version": 1.10, "check": "progress"}]\n}',
    ],
)
def test_any_layout_is_edited(accept, file, text):
    file.write_text(text)
    reason = 'no: "1.10" # é\nsecond line'
    assert accept("--reason", reason, "--prune").status == 0
    assert [entry.reason for entry in known.load(file)] == ["other"] * ("other" in text) + [reason]
    assert file.read_text().count("# a comment") == text.count("# a comment")
    assert "schema: 2" in file.read_text().replace('"', "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_line_ends_mode_and_a_link_are_kept(accept, file, encoding):
    real = file.with_name("real.yaml")
    real.write_bytes("schema: 1\r\nknown:\r\n".encode(encoding))
    real.chmod(0o640)
    file.symlink_to(real)
    accept("--reason", "late")
    assert real.read_bytes() == f"schema: 2\nknown:\n{ENTRY}".replace("\n", "\r\n").encode(encoding)
    assert (file.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


def test_a_new_json_file_is_json(call, run, tmp_path):
    call("accept", run, "--known-failures", "known.json", "--reason", "late")
    assert json.loads((tmp_path / "known.json").read_text())["known"][0]["alias"] == "ConfigMap/settings-*"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("known: []", [], "--reason TEXT"),
        ("known: []", ["--reason", " "], "--reason TEXT"),
        ("known: []", ["--reason", "r", "--only", "Pod"], "not yet accepted: ConfigMap/settings-*"),
        ("known: [{reson: r}]", ["--reason", "r"], "known.yaml:1: unknown key 'reson'"),
        ("schema: 3", ["--reason", "r"], "not 1 or 2, which this killpoint reads. Upgrade killpoint"),
        ("known: [{reason: r, cause: surplus, faults: kill-after@2}]", ["--prune"], "names no step"),
        ("known: [{reason: r, cause: surplus, faults: []}]", ["--prune"], "faults: it is empty"),
        ("known: [{reason: r, cause: surplus, faults: none, found-by: reject}]", ["--prune"], "its place"),
        (f"<<: {{known: [{OTHER}]}}\n", ["--reason", "r"], "is left as it was"),
    ],
)
def test_a_refusal_leaves_the_file_alone(accept, file, text, options, message):
    file.write_text(text)
    outcome = accept(*options)
    assert (outcome.status, message in outcome.stderr, file.read_text()) == (2, True, text)


def test_a_failed_write_leaves_the_file_alone(accept, file):
    file.write_text("known: []")
    file.with_name(".known.yaml.part").mkdir()
    outcome = accept("--reason", "r")
    assert (outcome.status, "cannot write" in outcome.stderr, file.read_text()) == (2, True, "known: []")


def test_an_entry_that_no_longer_occurs_is_reported(call, run, file):
    file.write_text(f"known:\n{ENTRY}  - {STALE}\n  - {OTHER}\n")
    outcome = call("judge", run, "--known-failures", file)
    assert (outcome.status, outcome.report["fixed"]) == (0, ["no-owner Secret/old (stale)"])


@pytest.mark.parametrize(
    "entry",
    [
        "cause: no-owner",
        "cause: gang-lost",
        "cause: no-owner, alias: Secret/old, job: another",
        "cause: no-owner, alias: Secret/old, version: 2",
        "cause: no-owner, alias: Secret/old, scheduler: volcano",
        "cause: no-owner, alias: Secret/old, found-by: reject",
        "cause: no-owner, alias: Secret/old, faults: kill-before",
        "cause: no-owner, alias: Secret/old, faults: kill-after+reject",
        "cause: no-owner, alias: Secret/old, faults: kill-after, scenario: rerun",
        "cause: no-owner, alias: ConfigMap/settings-*, faults: reject",
    ],
)
def test_an_entry_that_occurs_or_was_not_looked_for_is_not_fixed(run, file, entry):
    entries = known.load(file, f"known: [{{reason: r, {entry}}}, {STALE}]")
    assert fixed.among(entries, Store(run).report().trials, Store(run).history) == [entries[1]]


def test_nothing_is_fixed_by_part_of_an_answer(accept, call, run, file):
    file.write_text(f"known: [{STALE}]")
    for trial in Store(run).report().trials:  # as a replay has
        assert fixed.among(known.load(file), [trial], Store(run).history) == []
    edit(history(run), lambda data: data["faults"][0].update(fired_at=None))
    outcome = call("judge", run, "--known-failures", file)
    assert (outcome.trials(id="kill-after-2")[0]["verdict"], outcome.report["fixed"]) == ("fail", [])
    edit(run / "report.json", lambda report: report.update(complete=False))
    assert "--prune needs a whole run" in accept("--prune").stderr


@pytest.mark.parametrize("keys", ["", ", found-by: kill-after", ", faults: kill-after", ", faults: none"])
def test_nothing_is_fixed_by_part_of_the_steps_or_checks(call, run, file, keys):
    file.write_text(f"known: [{STALE[:-1]}{keys}}}]")

    def gone(*options):
        return call("judge", run, "--known-failures", file, *options).report["fixed"]

    assert gone()
    assert not gone("--checks", "garbage-collection")
    assert not gone("--checks", "owner-references")
    edit(run / "report.json", lambda report: report["trials"].pop(2))
    assert not gone()


def test_a_file_of_schema_1_keeps_its_number_and_its_entries_their_meaning(accept, file):
    old = "  - {reason: old, cause: no-owner, alias: Secret/job-*, found-by: reject}  # ours\n"
    file.write_text(f"schema: 1\nknown:\n{old}  - {STALE}\n")
    before = known.load(file)[0]
    accept("--prune")
    assert file.read_text() == f"schema: 1\nknown:\n{old}"
    accept("--reason", "late")
    assert file.read_text() == f"schema: 2\nknown:\n{old}{ENTRY}"
    assert known.load(file)[0] == before
