"""A replay gives the stored verdict, although its digests have another key."""

import pytest
from command import at, killpoint

# The name of a DNS option is withheld, and also tells the entries of its list apart.
# A rerun that finds its ConfigMap adds an entry.
CLIENT = """
kubectl create configmap settings || more=',{"name":"single-request"}'
options='[{"name":"ndots","value":"2"}'$more']'
kubectl run driver --image=busybox --overrides='{"spec":{"dnsConfig":{"options":'$options'}}}'
"""
OPTIONS = ("--rerun", "--checks", "progress", "--settle", "1", "--patience", "1")


@pytest.fixture(scope="module")
def swept(tmp_path_factory, tools):
    faults = ("--faults", "kill-before@1,kill-after@1")
    folder = tmp_path_factory.mktemp("swept")
    outcome = killpoint(folder, "sweep", *OPTIONS, *faults, "--", "sh", "-ec", CLIENT, env=tools)
    assert outcome.faults(verdict="fail") == at("kill-after", 1)
    return folder / "killpoint-runs" / "latest"


def test_a_pass_stays_one_where_a_withheld_name_is_the_key_of_a_list(swept, tools, tmp_path):
    again = killpoint(tmp_path, "replay", swept, "kill-before-1", env=tools)
    assert (again.status, again.faults(verdict="pass")) == (0, at("kill-before", 1))


def test_a_further_entry_of_that_list_is_found_again_and_nothing_else(swept, tools, tmp_path):
    again = killpoint(tmp_path, "replay", swept, "kill-after-1", env=tools)
    assert (again.status, again.findings()) == (1, {("other-contents", "Pod/driver")})
    message = again.report["findings"][0]["violation"]["message"]
    assert "is set only here" in message and "also differs" not in message
