"""`killpoint report`: the matrix, shards, what changed between versions, and the output folder."""

import shutil

import pytest
from command import killpoint
from report_support import LEAK, Runs, accepted, components, every, mended, merge, one, parse, rendered

from killpoint.base.errors import UsageError
from killpoint.results.models import Shard
from killpoint.results.store import Store

newer = every(subject_version="1.10")
unanswered = one("kill-after-1", verdict="inconclusive", reason="a gap in a watch")


@pytest.fixture
def runs(shared_run, tools, tmp_path):
    return Runs(shared_run, tools, tmp_path / "runs")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def shard(runs, index, *edits, name="", **fields):
    def part(report):
        report.trials = report.trials[index - 1 :: 2]

    command = ["killpoint", "run", "--shard", f"{index}/2", f"--out=shard-{index}"]
    fields = {"shard": Shard(index=index, count=2), "command": command} | fields
    return runs.copy(name or f"shard-{index}", mended, part, *edits, **fields)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("edits", "fields", "state", "status"),
    [
        ([], {}, "fail", 1),
        ([], {"complete": False}, "fail", 1),
        ([mended], {}, "pass", 0),
        ([accepted], {}, "known failure", 0),
        ([accepted], {"complete": False}, "partial", 3),
        ([mended], {"errors": ["kueue cannot be built"]}, "partial", 3),
        ([mended, unanswered], {}, "partial", 3),
        ([mended, one("clean", verdict="skipped")], {}, "partial", 0),
        ([mended], {"command": ["killpoint", "replay", "run", "clean"]}, "partial", 0),
        ([mended, every(verdict="skipped")], {}, "not run", 3),
    ],
)
def test_a_cells_state_and_the_exit_status(runs, out, edits, fields, state, status):
    merged = merge(out, runs.copy("run", *edits, **fields))
    assert (merged.states, merged.status) == ([state], status)
    for shown in (parse(merged.read("index.html")), rendered(merged.read("compatibility.md"))):
        assert shown.rows()[0][4].startswith(state)


def test_strict_counts_a_skip(runs, out):
    assert merge(out, runs.copy("run", mended, one("clean", verdict="skipped")), "--strict").status == 3


def test_a_run_with_no_trials_is_no_answer(runs, out):
    merged = merge(out, runs.copy("run", trials=[]))
    assert (merged.status, merged.states) == (3, [])
    assert "run 1: no trial ran" in merged.stdout


def test_rows_are_versions_and_columns_are_suites(runs, out):
    volcano = (every(scheduler="volcano", suite="other"), components(volcano="1.15.0", kubernetes="1.33.1"))
    runs.copy("a", mended, newer, components(kubernetes="1.34.0"))
    runs.copy("b", components(kubernetes="1.34.0"))
    runs.copy("c", accepted, *volcano)
    assert rendered(merge(out, runs.folder).read("compatibility.md")).all("table")[0].rows() == [
        ["client 1.9", "default", "1.34.0", "local", "fail (7)", "not run", "2"],
        ["client 1.9", "volcano 1.15.0", "1.33.1", "local", "not run", "known failure (7)", "3"],
        ["client 1.10", "default", "1.34.0", "local", "pass (7)", "not run", "1"],
    ]


def test_all_shards_together_pass_and_fewer_are_partial(runs, out):
    first, second = shard(runs, 1), shard(runs, 2)
    whole = merge(out, first, second)
    assert (whole.status, whole.states) == (0, ["pass"])
    assert whole.data["rows"][0]["cells"]["sweep"]["trials"] == {"pass": 7}
    part = merge(out, first, first)
    assert (part.status, part.states) == (3, ["partial"])
    for shown in (part.stdout, part.read("index.html"), part.read("compatibility.md")):
        assert "shard 2 of 2 is missing" in shown


@pytest.mark.parametrize(
    ("edits", "fields"),
    [
        ([newer], {}),
        ([components(kubernetes="1.20.0")], {}),
        ([], {"command": ["killpoint", "run", "placeholders", "--shard", "2/2"]}),
        ([], {"shard": Shard(index=2, count=3)}),
        ([every(suite="other")], {"complete": False}),
    ],
)
def test_a_shard_of_another_run_or_a_broken_one_fills_no_gap(runs, out, edits, fields):
    merged = merge(out, shard(runs, 1), shard(runs, 2, *edits, **fields))
    assert (merged.status, set(merged.states)) == (3, {"partial"})


def test_a_shard_with_nothing_to_do_is_no_gap(runs, out):
    merged = merge(out, shard(runs, 1), shard(runs, 2, trials=[]))
    assert (merged.status, merged.states) == (0, ["pass"])


def test_a_worker_that_died_makes_the_others_cells_partial(runs, out):
    runs.copy("gw0", mended)
    runs.copy("gw1", trials=[], complete=False)
    assert merge(out, runs.folder).states == ["partial"]


def test_a_run_counts_once_however_it_is_reached(runs, out):
    store = runs.copy("artifacts/one/run")
    shutil.copytree(store.folder, runs.folder / "copy")
    (runs.folder / "latest").symlink_to(store.folder)
    (runs.folder / "loop").symlink_to(runs.folder)
    data = merge(out, runs.folder, store, store.folder / "report.json").data
    assert (data["schema"], len(data["runs"])) == (1, 1)
    assert data["rows"][0]["cells"]["sweep"]["trials"] == {"pass": 3, "fail": 4}


def kills_before_only(report):
    report.trials = [trial for trial in report.trials if "after" not in trial.id]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ([], [mended], ("gone", "fail", "absent")),
        ([mended], [], ("new", "absent", "fail")),
        ([accepted], [mended], ("gone", "known failure", "absent")),
        ([mended], [accepted], ("new", "absent", "known failure")),
        ([], [accepted], ("in both", "fail", "known failure")),
        ([], [mended, unanswered], ("not compared", "fail", "not looked for")),
        ([], [mended, kills_before_only], ("not compared", "fail", "not looked for")),
        ([], [mended, every(examined={"progress": 1})], ("not compared", "fail", "not looked for")),
        ([mended, every(suite="other")], [], ("not compared", "not looked for", "fail")),
    ],
)
def test_what_changed_between_two_versions(runs, out, old, new, change):
    merged = merge(out, runs.copy("new", newer, *new), runs.copy("old", *old))
    assert merged.changes == [change]
    for shown in (parse(merged.read("index.html")), rendered(merged.read("compatibility.md"))):
        assert "client 1.9 → 1.10" in shown.text
        [row] = shown.all("table")[1].rows()
        assert (row[0], *row[-2:]) == change
        assert LEAK in " ".join(row)


def test_versions_are_compared_only_where_all_else_is_equal(runs, out):
    def add(name, volcano, kubernetes, *edits):
        runs.copy(
            name, every(scheduler="volcano"), components(volcano=volcano, kubernetes=kubernetes), *edits
        )

    add("a", "1.14", "1.33")
    add("b", "1.15", "1.33", mended)
    add("c", "1.15", "1.34")
    add("d", "1.16", "1.35", newer)
    merged = merge(out, runs.folder)
    assert [each["title"].partition(" (")[0] for each in merged.data["comparisons"]] == [
        *("volcano 1.14 → 1.15", "Kubernetes 1.33 → 1.34")
    ]
    assert [change for change, _, _ in merged.changes] == ["gone", "new"]


def test_a_scheduler_tested_alone_is_compared_with_its_next_version(runs, out):
    for version, edits in (("1.8", []), ("1.9", [mended])):
        alone = every(subject="yunikorn", subject_version=version, scheduler="yunikorn")
        runs.copy(version, alone, components(yunikorn=version), *edits)
    assert merge(out, runs.folder).changes == [("gone", "fail", "absent")]


def test_the_output_stands_alone(runs, out, tmp_path):
    merged = merge(out, runs.copy("old"), runs.copy("new", newer, mended))
    shutil.rmtree(runs.folder)
    merged.folder = moved = out.rename(tmp_path / "uploaded")
    pages = (parse(merged.read("index.html")), rendered(merged.read("compatibility.md")))
    for page in pages:
        assert "killpoint sweep --subject 'my client.yaml'" in page.text
        assert len(page.all("table")[0].all("a")) >= 2
        for link in page.all("a"):
            name, _, anchor = link.attributes["href"].partition("#")
            target = merged.read(name or "index.html")
            assert not anchor or f'id="{anchor}"' in target
            assert "missing or damaged" not in target
            assert str(tmp_path) not in target
    _, _, folder, trial = merged.data["rows"][0]["cells"]["sweep"]["findings"][0]["replay"].split()
    [stored] = [t for t in Store(moved / folder).report().trials if t.id == trial]
    assert (stored.verdict, Store(moved / folder).history(stored.history).faults[0].step) == ("fail", 1)


def test_the_standalone_page_has_its_findings_and_no_links(runs, out):
    markdown = merge(out, runs.copy("run", accepted), "--standalone").read("compatibility.md")
    assert "evidence" not in markdown
    page = rendered(markdown)
    assert not page.all("a")
    for words in (LEAK, "gets one only at step 3", "Known: an old bug", "killpoint sweep --subject"):
        assert words in page.text


def test_files_outside_a_run_are_not_published(runs, out, tmp_path):
    (private := tmp_path / "private.json").write_text("not for upload")
    edits = (one("clean", history="../../private.json"), one("kill-after-1", history=str(private)))
    store = runs.copy("run", *edits, one("kill-after-2", history="histories/link.json"))
    (store.folder / "histories" / "link.json").symlink_to(private)
    with pytest.raises(UsageError, match="outside the run's folder"):
        merge(out, store)
    assert not out.exists()


def test_a_second_merge_replaces_only_what_the_first_wrote(runs, out):
    [stale] = merge(out, runs.copy("old")).data["runs"]
    mine = [out / "notes.txt", out / stale["folder"] / "notes.txt"]
    for path in mine:
        path.write_text("mine")
    assert merge(out, runs.copy("new", mended)).states == ["pass"]
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert list((out / stale["folder"]).iterdir()) == [mine[1]]


@pytest.mark.parametrize("merged_before", [False, True])
def test_a_users_file_is_never_overwritten(runs, out, merged_before):
    store = runs.copy("run")
    merge(out, store) if merged_before else out.mkdir()
    (out / "index.html").write_text("mine")
    with pytest.raises(UsageError, match=r"index\.html .* would be overwritten"):
        merge(out, store)
    assert contents(out) == {out / "index.html": b"mine"}  # and no earlier verdict is left


def test_out_cannot_be_an_input(runs, out, tmp_path):
    store = runs.copy("run")
    [copied] = merge(out, store).data["runs"]
    before = contents(tmp_path)
    for target, given in ((store.folder, store), (store.folder, runs.folder), (out, out / copied["folder"])):
        with pytest.raises(UsageError, match="Name another folder"):
            merge(target, given)
    assert contents(tmp_path) == before


def test_out_can_lie_among_the_inputs_and_is_not_read_back(runs):
    old = runs.copy("old")
    merge(runs.folder / "merged", runs.folder)
    shutil.rmtree(old.folder)
    runs.copy("new", mended)
    assert merge(runs.folder / "merged", runs.folder).states == ["pass"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[" * 100_000, "nested too deeply"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "schema 2.*Upgrade"),
        (lambda text: text.replace('"verdict": "fail"', '"verdict": "fine"'), "trials.2.verdict"),
        (lambda text: text.replace('"shard": null', '"shard": {"index": 3, "count": 2}'), "no shard 3 of 2"),
        (lambda text: text.replace('"id": "clean"', '"id": "kill-after-1"'), "two trials have the id"),
    ],
)
def test_a_damaged_report_is_named_and_nothing_is_written(runs, out, damage, cause):
    runs.copy("good")
    path = runs.copy("bad").folder / "report.json"
    path.write_text(damage(path.read_text()))
    with pytest.raises(UsageError, match=f"bad/report.json .*{cause}"):
        merge(out, runs.folder)
    assert not out.exists()


def test_a_folder_with_no_run_is_named(runs, out, tmp_path):
    (tmp_path / "empty").mkdir()
    (runs.copy("lost").folder / "report.json").unlink()
    for name, cause in (
        ("empty", "holds no run"),
        ("typo", "No such file"),
        ("runs", "report.json is missing"),
    ):
        with pytest.raises(UsageError, match=f"{name}.*{cause}"):
            merge(out, tmp_path / name)


def test_the_command_gives_one_message_and_status_2(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "report.json").write_text('{"schema": 2}')
    outcome = killpoint(tmp_path, "report", "run", "--out", "out")
    assert outcome.status == 2
    assert outcome.stderr.startswith("killpoint: run/report.json has schema 2")
    assert len(outcome.stderr.splitlines()) == 1
