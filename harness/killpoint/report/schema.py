"""The JSON Schema of report.json. `python -m killpoint.report.schema` prints it."""

import json

from killpoint.results.models import Report

# Checks define this model, and know nothing of reports.
_VIOLATION = {
    "check": "The check that found it.",
    "kind": "The object's kind.",
    "name": "The object's name in this trial.",
    "alias": "The object's kind and name, without what differs from trial to trial.",
    "cause": "With the alias, what makes two violations one finding.",
    "summary": "Completes a sentence that begins with the object.",
    "message": "How it came about.",
    "known": "Why it is accepted, if it is.",
}


def render() -> str:
    schema = Report.model_json_schema(by_alias=True)
    schema["required"].insert(0, "schema")
    violation = schema["$defs"]["Violation"]
    violation.setdefault("description", "One object that breaks the rule of one check.")
    for name, description in _VIOLATION.items():
        violation["properties"][name].setdefault("description", description)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(head | schema | {"title": "killpoint report"}, indent=2) + "\n"


if __name__ == "__main__":
    print(render(), end="")
