"""The manual says what the code does. tests/e2e/test_installed.py runs its examples."""

import ast
import re
import runpy
from dataclasses import fields
from pathlib import Path

import pytest
import typer

from killpoint import checks, cli, faults
from killpoint.config.site_options import SITE_OPTIONS
from killpoint.model.history import History
from killpoint.model.job import BLANKS, FEATURES, JobEntry, Roles
from killpoint.results.known import Known

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])


def rows(page, heading):
    """The cells of the tables under a heading."""
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("| `")]
    return [[cell.replace(r"\|", "|") for cell in line[2:-2].split(" | ")] for line in lines]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def keys(model):
    return {field.alias or name for name, field in model.model_fields.items()}


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_the_generated_parts_are_up_to_date():
    wanted = runpy.run_path(str(DOCS / "generate.py"))["files"]()
    assert [path.name for path, text in wanted.items() if path.read_text() != text] == [], "run `make docs`"


def test_every_check_and_fault_describes_itself_in_the_manual():
    page = (DOCS / "checks-and-faults.md").read_text()
    for check in map(checks.named, checks.BUILT_IN):
        for text in (check.rule, check.premise, *(cause.meaning for cause in check.causes.values())):
            assert text.endswith("."), f"{check.name} needs a sentence for its rule, premise and each cause"
            assert text in page, "run `make docs`"
    for kind in faults.BUILT_IN:
        text = " ".join(faults.KINDS[kind].__doc__.split())
        assert text.endswith("."), f"{kind} needs a docstring"  # a dataclass makes one up
        assert text in page, "run `make docs`"


def test_the_options_are_those_of_the_commands():
    listed = {
        (command, quoted(option)[0])
        for option, names, _ in rows("commands.md", "Options")
        for command in names.split(", ")
    }
    listed |= {
        (command, quoted(option)[0])
        for option, *_ in rows("commands.md", "Options of the cluster")
        for command in ("run", "sweep", "replay", "doctor", "cluster up")
    }
    assert listed == {
        (name, f"{option.opts[0]} {option.metavar or ''}".strip())
        for name, command in commands(typer.main.get_command(cli.app))
        for option in command.params
        if option.opts[0].startswith("--")
    }


def test_each_option_of_the_cluster_says_where_it_works():
    listed = {quoted(o)[0].split()[0]: on for o, on, _ in rows("commands.md", "Options of the cluster")}
    assert listed == {f"--{option.name}": ", ".join(option.on) for option in SITE_OPTIONS}


@pytest.mark.parametrize(
    ("page", "heading", "names"),
    [
        ("subject-files.md", "Keys of a job", keys(JobEntry)),
        ("subject-files.md", "Roles", keys(Roles)),
        ("subject-files.md", "Features", set(FEATURES)),
        ("subject-files.md", "Blanks", {f"{{{blank}}}" for blank in BLANKS}),
        ("gate.md", "The known-failures file", keys(Known)),
        ("history.md", "The top level", {field.name for field in fields(History)}),
    ],
)
def test_a_table_has_every_key_and_no_other(page, heading, names):
    assert {name for first, *_ in rows(page, heading) for name in quoted(first)} == names


def test_the_events_that_are_explained_exist():
    page = (DOCS / "history.md").read_text()
    explained, generated = page.split("| `type` | meaning |")[1].split("<!-- generated: events -->")
    names = [name for first in re.findall(r"^\| (`.*?) \|", explained, re.M) for name in quoted(first)]
    assert names
    assert [name for name in names if f"| `{name}` |" not in generated.split("<!--")[0]] == []


def test_troubleshooting_quotes_real_messages():
    trees = (ast.parse(file.read_text()) for file in (ROOT / "harness" / "killpoint").rglob("*.py"))
    constants = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    source = "\n".join(value for value in constants if isinstance(value, str))
    messages = re.findall(r"^\| `([^`]+)` \|", (DOCS / "troubleshooting.md").read_text(), re.M)
    assert messages
    assert [m for m in messages if not all(part.strip() in source for part in m.split("…"))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def exists(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https://)([^)]+)\)", page.read_text())
    assert [link for link in links if not exists(link)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []
