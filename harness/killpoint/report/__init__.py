"""Reports, one format a file. They read only stored results."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from killpoint.results.models import Report
    from killpoint.results.store import Store


def write_all(store: "Store", report: "Report", *, shown_as: Path | None = None) -> None:
    """Write junit.xml, report.md and report.html. Replay commands name the folder `shown_as`, if given."""
    from killpoint.report import junit, markdown, page

    folder = shown_as or store.folder
    store.write("junit.xml", junit.render(report, folder))
    store.write("report.md", markdown.render(report, folder, store))
    store.write("report.html", page.render(report, folder, store))
