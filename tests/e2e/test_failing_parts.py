"""When a part of the cluster dies or a disk fills, the answer names it and blames no subject."""

import shutil
import subprocess

import pytest
from command import BIN, Command, killpoint, until

POD = "kubectl run driver --image=busybox"


@pytest.mark.parametrize(
    ("part", "schedulers"),
    [
        ("kube-controller-manager", "none"),
        pytest.param("etcd", "none", marks=pytest.mark.long),
        pytest.param("kube-apiserver", "none", marks=pytest.mark.long),
        pytest.param("yunikorn", "yunikorn", marks=pytest.mark.schedulers),
        pytest.param("kube-scheduler", "none", marks=pytest.mark.slow),
        *(
            pytest.param(name, name, marks=[pytest.mark.schedulers, pytest.mark.slow])
            for name in ("volcano", "kueue")
        ),
    ],
)
def test_a_dead_part_is_named_with_its_log_and_is_not_the_subjects_leak(tmp_path, tools, part, schedulers):
    script = f"touch started; until test -e go; do sleep 0.05; done; {POD}"
    command = Command(tmp_path, "sweep", "--with", schedulers, "--", "sh", "-c", script, env=tools)
    until((tmp_path / "started").exists, seconds=1200)  # a scheduler may have to be built
    [victim] = [p for p in command.descendants() if p.info["name"] in (part, part[:15])]
    victim.kill()
    (tmp_path / "go").touch()
    outcome = command.finish()
    assert outcome.status == 3
    [trial] = outcome.trials()
    assert trial["verdict"] == "inconclusive"
    assert f"{part} was killed by signal 9. Its log " in trial["reason"]
    assert (tmp_path / f"killpoint-runs/latest/logs/{part}.log").exists()


@pytest.fixture
def on_small_disk(tmp_path, tools):
    """Runs a sweep that alone sees a small disk at `disk`. Its subject fills that in its second trial."""
    (disk := tmp_path / "disk").mkdir()
    private = [shutil.which("unshare") or "unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size=300m small {disk}"
    if subprocess.run([*private, mount]).returncode:
        pytest.skip("this machine allows no private mount")
    fill = f"[ ! -e first ] || cat /dev/zero > {disk}/ballast; touch first"
    subject = ("--faults", "kill-after", "--checks", "garbage-collection", "--", "sh", "-c", f"{fill}; {POD}")

    def sweep(before, *options, after=":"):
        script = f'{mount}; {before} "$@" || status=$?; {after}; exit ${{status:-0}}'
        words = (*private[1:], script, "sh", BIN / "killpoint", "sweep", *options, *subject)
        return killpoint(tmp_path, *words, program=private[0], env=tools)

    return sweep


@pytest.mark.long
def test_the_clusters_disk_fills(on_small_disk):
    outcome = on_small_disk("TMPDIR=$PWD/disk", after="ls disk > left")
    assert outcome.status == 3
    assert outcome.faults(verdict="pass") == {"clean"}
    [trial] = outcome.trials(verdict="inconclusive")
    assert trial["reason"].startswith("the disk of etcd's data is full")
    assert "Its log " in trial["reason"]
    assert (outcome.folder / "left").read_text() == "ballast\n"


@pytest.mark.long
def test_the_results_disk_fills(on_small_disk):
    outcome = on_small_disk("", "--out", "disk/run", after="cp -r disk/run kept")
    assert outcome.status == 3
    assert "No space left on device" in outcome.errors[0]
    assert "1 pass" in outcome.stdout
    assert not list(outcome.folder.glob("kept/**/*.part"))
    assert killpoint(outcome.folder, "report", "kept", "--out", "merged").status == 3
