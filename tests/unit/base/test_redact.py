"""Withheld values leave free text, and the text can still be read."""

import base64
import json
from urllib.parse import quote

import pytest

from killpoint.base import redact
from killpoint.base.redact import HIDDEN

PEM = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIPv3madeup0for0a0test\n-----END EC PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("%", "correct-horse-battery"),
        ("%", "p@s!w(0#d"),
        ("%", "xkqjzvbwpm"),
        ("%", "pässwört9"),
        ("-p%", "hunter2"),
        ("bob:%", "top_secret"),
        ("--conf=a.b=%", "in-a-flag"),
        ("<name>a</name><value>%</value>", "a1/b2+c3/d4"),
        ("https://%@example.com/etl", "Tk93hhRp20aa"),
        ("postgres://bob:%@db/a", "swordfish"),
        ("run --token=% now", "hunter2"),
        ('{"a": ["%", 1]}', "80417263"),
    ],
)
def test_a_part_of_a_value_is_hidden_in_each_form(around, secret):
    redact.learn(around.replace("%", secret))
    in_base64 = [base64.b64encode(f"{lead}{secret}".encode()).decode() for lead in ("", "a:", "bob:")]
    forms = [secret, json.dumps(secret)[1:-1], quote(secret, safe=""), *in_base64]
    assert redact.text(" ".join(forms)).replace("=", "").split() == [HIDDEN] * len(forms)


@pytest.mark.parametrize(
    "text",
    [
        "Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress",
        'Error from server (AlreadyExists): pods "driver" already exists',
        'pods "etl-2024-driver" is forbidden: exceeded quota',
        "pod/etl-2024-driver created",
        "failed to get token: connection refused",
        "dial tcp 127.0.0.1:6443: connect: connection refused",
        'no matches for kind "PodGroup" in version "scheduling.volcano.sh/v1beta1"',
        "unknown flag: --dry-run",
        r'Invalid value: "{\"metadata\": {\"name\": true}}"',
    ],
)
def test_words_and_public_names_stay(text):
    redact.publish(["etl-2024-driver"])
    for value in (
        text,
        f"echo '{text}' >&2; exit 1",
        "etl-2024",
        "progress",
        "--dry-run",
        "pod/etl-2024-driver",
    ):
        redact.learn(value)
    assert redact.text(text) == text


def test_a_value_that_is_known_to_be_secret_is_hidden_though_it_is_words():
    for value in ("hunter", "open the door", "tiny"):
        redact.learn(value, is_secret=True)
    assert redact.text("hunter, hunters, open the door, tiny") == f"{HIDDEN}, hunters, {HIDDEN}, tiny"


def test_a_path_stays_as_far_as_it_exists(tmp_path):
    (tmp_path / "job1.yaml").touch()
    for value in ("--file=job1.yaml", f"{tmp_path}/Zq7mWd41xk", "/Hd82nnVe57bb"):
        redact.learn_given(value, tmp_path)
    shown = redact.text(f"job1.yaml {tmp_path}/Zq7mWd41xk /Hd82nnVe57bb")
    assert shown == f"job1.yaml {tmp_path}/{HIDDEN} {HIDDEN}"


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("sent Bearer % to it", "abc.def-123"),
        ("got %, expired", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ0ZXN0In0.bWFkZS11cA"),
        ("before\n%\nafter", PEM),
        ("data % end", base64.b64encode(PEM.encode()).decode().rstrip("=")),
        ("postgres://app:%@db:5432/x", "p@ss"),
        ("[9 earlier bytes left out]\n% and on", "Wd41xk"),
    ],
)
def test_a_credential_that_was_never_learnt_is_hidden_by_its_look(shape, secret):
    hidden = shape.replace("%", HIDDEN)
    assert redact.text(shape.replace("%", secret)) == redact.text(hidden) == hidden
