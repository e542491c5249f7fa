"""The files of one run: the page, Markdown, JUnit and the schema."""

import base64
import copy
import hashlib
import json
import re
import weakref
from xml.etree import ElementTree

import jsonschema
import pytest
from command import FIXTURES
from report_support import (
    FAILING,
    LEAK,
    Runs,
    accepted,
    edit_history,
    events,
    every,
    mended,
    one,
    parse,
    rendered,
    trial_on,
    written,
)

from killpoint.report import grid, schema, terminal
from killpoint.results.models import TrialFault, TrialResult

SCHEMA = FIXTURES.parent / "docs" / "report.schema.json"


@pytest.fixture
def runs(shared_run, tools, tmp_path):
    return Runs(shared_run, tools, tmp_path)


def page_of(store):
    return parse(written(store)["report.html"])


def cases(files):
    found = ElementTree.fromstring(files["junit.xml"]).iter("testcase")
    return {case.get("name"): [(child.tag, child.get("message")) for child in case] for case in found}


def test_the_page_leads_with_the_finding_and_its_evidence(runs):
    store = runs.copy("run")
    page = page_of(store)
    assert [heading.text for heading in page.all("h2")] == ["Findings", "Sweeps", "Trials"]
    header = page.all("header")[0].text
    assert "1 finding in client 1.9" in header
    assert "back end local kubernetes 1." in header
    assert "killpoint sweep --subject 'my client.yaml'" in header
    [finding] = page.all(sort="finding")
    assert LEAK in finding.text
    assert "4 of 7 trials" in finding.text
    assert f"killpoint replay {store.folder} kill-after-1" in finding.text
    [orphan] = finding.all("g", "blamed")
    assert orphan.text == "ConfigMap no owner · outlives its job settings"
    assert finding.all("svg")[1].text == "Pod root · exists driver ConfigMap exists settings"


def test_the_grid_has_steps_by_faults_and_leads_to_each_trial(runs):
    page = page_of(runs.copy("run"))
    [table] = page.all(sort="grid")
    assert [each.text for each in table.all("th")] == ["step", "write", "kill-before", "kill-after"]
    assert table.rows() == [
        ["1", "create ConfigMap settings", "pass", "fail"],
        ["2", "create Pod driver", "fail", "fail"],
        ["3", "patch ConfigMap settings", "fail", "pass"],
        ["", "clean trial", "pass"],
    ]
    targets = [page.all(id=link.attributes["href"][1:])[0] for link in table.all("a", "fail")]
    assert {target.text.split()[-1] for target in targets} == FAILING


def test_a_fault_at_a_fixed_step_is_part_of_the_column():
    def trial(step):
        chain = [TrialFault(kind=k, spec=k, step=s) for k, s in (("kill-after", step), ("lost-reply", 2))]
        return TrialResult(id=str(step), suite="s", subject="s", scheduler="s", verdict="pass", faults=chain)

    [found] = grid.grids([trial(3), trial(2), trial(1)])
    assert found.columns == ["kill-after + lost-reply@2"]
    assert [step for step, _ in found.rows] == [1, 2, 3]


def test_the_timeline_shows_on_which_side_of_the_write_the_fault_fell(runs):
    page = page_of(runs.copy("run"))

    def story(trial_id):
        return [row[1:] for row in trial_on(page, trial_id).all(sort="timeline")[0].rows() if row[1]]

    missed = ["3", "patch ConfigMap settings never came: it adds the owner"]
    first = ["1", "create ConfigMap settings"]
    assert story("kill-before-1")[:2] == [
        ["1", "fault: kill-before"],
        ["1", "create ConfigMap settings not stored, never answered"],
    ]
    assert ["2", "fault: kill-before played as job.kill-after-1"] in story("kill-before-2")
    assert story("kill-after-2") == [
        *(first, ["2", "create Pod driver stored, never answered"]),
        *(["2", "fault: kill-after"], missed),
    ]


def test_a_passing_trial_has_its_owners_its_changes_and_its_output(runs):
    clean = trial_on(page_of(runs.copy("run")), "clean")
    assert [node.text for node in clean.all("g")] == ["Pod root · gone driver", "ConfigMap gone settings"]
    assert len(clean.all("path")) == 1
    changed = [row[1:] for row in clean.all(sort="changes")[0].rows()]
    assert ["ConfigMap settings", "metadata.ownerReferences", "absent", "Pod driver"] in changed
    assert "configmap/settings patched" in clean.all("pre")[0].text


def settings(history):
    return next(v for v in events(history, "version") if v["object"]["metadata"]["name"] == "settings")


def test_a_selector_dropped_inside_a_template_is_shown_as_a_field(runs):
    def drop(history):
        first = settings(history)
        history["events"].append(second := copy.deepcopy(first))
        for version, selector in ((first, {"pool": "large"}), (second, {})):
            pod = {"spec": {"containers": [], "nodeSelector": selector}}
            version["object"]["data"] = {"pod.json": json.dumps(pod)}

    store = runs.copy("run")
    edit_history(store, "kill-after-1", drop)
    [row] = trial_on(page_of(store), "kill-after-1").all(sort="changes")[0].all("tr", "blamed")
    assert row.text.endswith("ConfigMap settings data.pod.json.spec.nodeSelector.pool large absent")


def test_a_pod_made_without_the_flavor_is_compared_with_the_flavor(runs):
    def admit(history):
        workload = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload"}
        workload["metadata"] = {"name": "w", "uid": "w", "resourceVersion": "1"}
        workload["status"] = {"admission": {"podSetAssignments": [{"flavors": {"cpu": "large"}}]}}
        history["events"].insert(0, {"type": "version", "object": workload})
        detail = {"flavors": {"large": {"nodeLabels": {"pool": "large"}, "tolerations": [{"key": "gpu"}]}}}
        history["events"].append({"type": "flavors-read", **detail})

    def blame(report):
        [trial] = [trial for trial in report.trials if trial.id == "kill-after-2"]
        update = {"kind": "Pod", "name": "driver", "cause": "flavor-dropped"}
        trial.violations = [trial.violations[0].model_copy(update=update)]

    store = runs.copy("run", blame)
    edit_history(store, "kill-after-2", admit)
    rows = trial_on(page_of(store), "kill-after-2").all(sort="changes")[0].rows()
    assert [row[2:] for row in rows[:2]] == [
        ["spec.nodeSelector.pool", "large", "absent"],
        ["spec.tolerations", '{"key": "gpu"}', "absent"],
    ]


def test_a_huge_history_is_cut_down_to_the_fault_and_the_orphan(runs):
    def swell(history):
        write = next(request for request in events(history, "request") if request["alias"])
        history["events"] += [write | {"at": n / 1e6, "alias": f"A/{n}", "uid": ""} for n in range(500)]
        for n in range(200):  # each owns the next, in a cycle
            more = copy.deepcopy(settings(history))
            owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": f"c{n - 1}", "uid": f"u{(n - 1) % 200}"}
            more["object"]["metadata"] |= {"name": f"c{n}", "uid": f"u{n}", "ownerReferences": [owner]}
            history["events"].insert(0, more)
        for mark in events(history, "mark"):
            mark["seen"] += 200
        history["events"].append({"type": "output", "text": "noise\n" * 50_000 + "last words"})

    store = runs.copy("run")
    edit_history(store, "kill-after-1", swell)
    trial = trial_on(page_of(store), "kill-after-1")
    assert len(trial.text) < 5000
    assert len(trial.all("tr", "fault")) == len(trial.all("g", "blamed")) == 1
    assert "189 more in the history" in trial.text
    assert trial.all("pre")[0].text.endswith("last words")


def test_a_full_run_makes_a_small_page_and_holds_few_histories_at_once(runs, monkeypatch):
    def multiply(report):
        report.trials = [
            t.model_copy(update={"id": f"{n}.{t.id}", "job": f"job-{n}"})
            for n in range(60)
            for t in report.trials
        ]

    store = runs.copy("run", multiply)
    load, loaded, held = store.history, [], []

    def history(name):
        held.append(sum(reference() is not None for reference in loaded))
        loaded.append(weakref.ref(found := load(name)))
        return found

    monkeypatch.setattr(store, "history", history)
    html = written(store)["report.html"]
    assert html.count('<details class="trial">') == 420
    assert len(html) < 2_500_000
    assert len(held) < 50 + 40  # for the page, and for the bug reports of the findings that report.md shows
    assert max(held) <= 1


def test_missing_and_damaged_histories_cost_only_their_own_evidence(runs):
    store = runs.copy("run", one("kill-after-3", history="report.json"))
    files = {trial.id: store.folder / trial.history for trial in store.report().trials}
    files["clean"].unlink()
    files["kill-after-1"].write_text('{"schema": 1, "job"')
    files["kill-before-1"].write_text("[" * 100_000)
    edit_history(store, "kill-after-2", lambda history: settings(history).update(object={"kind": 1}))
    page = page_of(store)
    lost = {name for name in files if "missing or damaged" in trial_on(page, name).text}
    assert lost == set(files) - {"kill-before-2", "kill-before-3"}
    assert LEAK in page.all(sort="finding")[0].text


def test_the_page_loads_nothing_and_its_policy_admits_only_its_own_style(runs):
    html = written(runs.copy("run"))["report.html"]
    page = parse(html)
    [policy] = page.all("meta", **{"http-equiv": "Content-Security-Policy"})
    [style] = page.all("style")[0].children
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert policy.attributes["content"].startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not re.search(r"<script|<link|<img| src=| style=|url\(|@import", html)
    assert all(link.attributes["href"].startswith("#") for link in page.all("a"))


def test_no_format_shows_a_skip_or_an_inconclusive_trial_as_a_pass(runs):
    edits = (
        one("kill-before-1", verdict="skipped", reason="no such step"),
        one("kill-after-3", verdict="inconclusive", reason="a gap in a watch"),
        one("kill-after-2", known="an old bug"),
    )
    files = written(runs.copy("run", *edits))
    assert cases(files) == {
        "clean": [],
        "kill-before-1": [("skipped", "no such step")],
        "kill-after-3": [("error", "a gap in a watch")],
        "kill-after-2": [("skipped", "known failure: an old bug")],
    } | {
        name: [("failure", f"ConfigMap settings has no owner; {LEAK}")] for name in FAILING - {"kill-after-2"}
    }
    totals = ElementTree.fromstring(files["junit.xml"]).attrib
    assert [totals[key] for key in ("tests", "failures", "errors", "skipped")] == ["7", "3", "1", "2"]
    tally = "3 FAIL, 1 INCONCLUSIVE, 1 known failure, 1 pass, 1 skipped"
    assert rendered(files["report.md"]).rows() == [["sweep", "client job", "default", tally]]
    page = parse(files["report.html"])
    assert [row[2:] for row in page.all(sort="grid")[0].rows()[:3]] == [
        *(["skipped", "fail"], ["fail", "known"], ["fail", "inconclusive"])
    ]
    for shown in (page, rendered(files["report.md"])):
        assert "no such step" in shown.text
        assert "a gap in a watch" in shown.text


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"complete": False}, "the run was cut short"),
        ({"errors": ["kueue cannot be built"]}, "kueue cannot be built"),
        ({"trials": []}, "no trial ran"),
    ],
)
def test_a_run_with_no_full_answer_says_so_in_every_format(runs, fields, reason):
    files = written(runs.copy("run", mended, **fields))
    assert cases(files)["run"] == [("error", reason)]
    for shown in (parse(files["report.html"]), rendered(files["report.md"])):
        assert "No full answer" in shown.all("h1")[0].text
        assert reason in shown.text


@pytest.mark.parametrize(
    ("edits", "headline"),
    [
        ([mended], "Nothing failed"),
        ([accepted], "Only known failures"),
        ([mended, one("clean", verdict="skipped")], "Nothing failed, 1 skipped"),
        ([mended, every(verdict="skipped")], "No full answer"),
    ],
)
def test_the_headline(runs, edits, headline):
    assert written(runs.copy("run", *edits))["report.md"].startswith(f"# killpoint: {headline}\n")


def test_known_failures_that_no_longer_occur_are_named(runs):
    store = runs.copy("run", mended, fixed=["the old leak"])
    files = written(store)
    for shown in (parse(files["report.html"]), rendered(files["report.md"])):
        assert "Known failures that no longer occur the old leak" in shown.text
    assert "no longer occurs\n  the old leak" in terminal.render(store.report(), store.folder)


def test_the_published_schema_is_current_and_describes_every_field():
    assert SCHEMA.read_text() == schema.render(), f"python -m killpoint.report.schema > docs/{SCHEMA.name}"
    published = json.loads(SCHEMA.read_text())
    for model in (published, *published["$defs"].values()):
        assert [name for name, field in model["properties"].items() if "description" not in field] == []


def test_a_real_report_fits_the_schema_and_a_wrong_one_does_not(runs):
    store = runs.copy("run")
    store.save_report(store.report())
    real, published = (json.loads(path.read_text()) for path in (store.folder / "report.json", SCHEMA))
    jsonschema.validate(real, published)
    for wrong in ({"schema": 2}, {"trials": [real["trials"][0] | {"verdict": "fine"}]}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(real | wrong, published)
