"""What is random is measured from clean runs, whatever it looks like."""

from python_subjects import failures
from shell_subjects import causes, run

ROOT = "root=$(ref pod driver || pod driver)\n"


def aliases(trials):
    return {violation.alias for trial in trials.values() for violation in trial.violations}


def test_a_finding_is_named_by_what_stays_the_same(sweep):
    script = (
        ROOT + "map web-https; map job-k8sconf; map wl-pi-$$; map run-$(cat /proc/sys/kernel/random/uuid)"
    )
    trials = run(sweep, script + "; map at-$(date +%s)", "kill-after@6")
    expected = ("web-https", "job-k8sconf", "wl-pi-*", "run-*-*-*-*-*", "at-*")
    assert aliases(trials) == {f"ConfigMap/{name}" for name in expected}


def test_a_name_that_only_a_fault_brings_about_is_measured_too(sweep):
    script = ROOT + 'map a "$root" && map b "$root" || { map report-$$; exit 0; }'
    trials = run(sweep, script, "reject=403@2,reject=403@3", checks="garbage-collection")
    assert aliases(trials) == {"ConfigMap/report-*"}


def test_a_generated_names_prefix_is_measured_though_no_fault_has_a_step(sweep):
    script = ROOT + 'new v1 ConfigMap "" "" "" "\\"generateName\\":\\"job-$$-\\""'
    assert aliases(run(sweep, script, "conflict", checks="garbage-collection")) == {"ConfigMap/job-*-*"}


def test_contents_are_compared_but_for_what_varies(sweep):
    script = """
    kubectl get configmap settings || { map settings "$root"; NEW=yes; }
    [ CONDITION ] && kubectl patch configmap settings -p "{\\"data\\":{\\"key\\":\\"$$\\",\\"n\\":\\"1\\"}}"
    true
    """
    assert not failures(run(sweep, ROOT + script.replace("CONDITION", "always"), "kill-after", rerun=True))
    broken = run(sweep, ROOT + script.replace("CONDITION", '"$NEW"'), "kill-after@2", rerun=True)[
        "kill-after-2"
    ]
    assert causes(broken) == {"other-contents", "false-success"}
    assert "data.key" in broken.violations[0].message


def test_a_refused_rerun_is_one_finding_with_the_subjects_words(sweep, shared_run):
    script = (
        'root=$(pod driver) || { echo "Error: still pending" >&2; exit 1; }; map a "$root"; map b "$root"'
    )
    trials = run(sweep, script, "kill-after", rerun=True)
    [finding] = [each for each in shared_run.report.findings if each.job == trials["clean"].job]
    assert (finding.violation.cause, finding.violation.error) == ("rerun-failed", "Error: still pending")
    assert len(finding.trials) == 3


def test_a_write_of_the_first_use_only_fails_strict(sweep, shared_run):
    run(sweep, ROOT + '[ -e used ] || { touch used; map first "$root"; }')
    assert "create ConfigMap first" in shared_run.report.unswept[-1]
