"""The owner graph of a trial, laid out as an indented tree for the page to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from killpoint.checks import owner_references
from killpoint.checks.base import Violation
from killpoint.kube import objects
from killpoint.model import owners
from killpoint.model.events import END, SETTLED
from killpoint.model.history import History
from killpoint.report import text

WIDTH, BOX, HEIGHT = 480, 452, 38
_PITCH, _INDENT, _DEEPEST = 46, 22, 5
_MOST_NODES = 12
_CHARACTER = 7.3  # the width of one, in the page's monospace font


@dataclass(eq=False)
class Node:
    kind: str
    name: str
    sort: str  # blamed, there, gone or outside
    note: str
    owners: dict[str, bool] = field(default_factory=dict)  # by UID, whether the collector honours it
    x: int = 1
    y: int = 1

    @property
    def shown(self) -> str:
        return text.clip(text.line(self.name), int((BOX - self.x - 20) / _CHARACTER))


@dataclass
class Drawing:
    when: str
    nodes: list[Node]
    edges: list[tuple[str, bool]]  # an SVG path, and whether the collector honours the reference
    left_out: int

    @property
    def height(self) -> int:
        return len(self.nodes) * _PITCH - (_PITCH - HEIGHT) + 2


def _nodes(history: History, seen: int | None, violations: Sequence[Violation]) -> dict[str, Node]:
    ours, state = history.lives(), history.state(seen)
    graph = owners.Graph(history, state)
    harm_last = sorted(violations, key=lambda violation: violation.check != owner_references.CHECK.name)
    blamed = {(violation.kind, violation.name): violation.summary for violation in harm_last}
    last = {objects.uid(v.object): v.object for v in history.versions[:seen] if objects.uid(v.object) in ours}
    # Of objects that had one name in turn, a violation is about the latest.
    latest = {(obj["kind"], objects.name(obj)): uid for uid, obj in last.items()}
    nodes: dict[str, Node] = {}
    for uid, obj in last.items():
        key = (obj["kind"], objects.name(obj))
        blame = blamed.get(key) if latest[key] == uid else None
        role = "root" if uid in history.roots else "" if objects.owners(obj) else "no owner"
        fate = "gone" if uid not in state else "being deleted" if objects.terminating(obj) else "exists"
        words = [blame] if blame and role and role in blame else [role, blame or fate]
        sort = "blamed" if blame else "there" if uid in state else "gone"
        node = nodes[uid] = Node(*key, sort, " · ".join(filter(None, words)))
        for owner in objects.owners(obj):
            flaw = graph.flaw(obj, owner)
            node.owners[owner["uid"]] = flaw is None
            if owner["uid"] not in last:
                note = flaw[0] if flaw else "no part of the job"
                nodes.setdefault(owner["uid"], Node(owner["kind"], owner["name"], "outside", note))
    return nodes


def _folded(nodes: dict[str, Node]) -> tuple[dict[str, Node], dict[str, int]]:
    """Many leaves that are alike become one node. Also returns how many objects each stands for."""
    parents = {uid for node in nodes.values() for uid in node.owners}
    sizes = dict.fromkeys(nodes, 1)
    leaves = (uid for uid in nodes if uid not in parents)
    for first, *rest in text.grouped(
        leaves, lambda uid: (nodes[uid].kind, nodes[uid].sort, nodes[uid].note, *nodes[uid].owners.items())
    ).values():
        if len(rest) >= 3:
            nodes[first].name += f" and {len(rest)} more"
            sizes[first] += sum(map(sizes.pop, rest))
    return {uid: nodes[uid] for uid in sizes}, sizes


def _chosen(nodes: dict[str, Node]) -> dict[str, Node]:
    """As many as fit: some of the blamed first, then their kin, each with the owners above it."""
    first = set([uid for uid, node in nodes.items() if node.sort == "blamed"][: _MOST_NODES // 3])
    kept: dict[str, Node] = {}
    for start in sorted(nodes, key=lambda uid: (uid not in first, first.isdisjoint(nodes[uid].owners))):
        pending = [start]
        while pending and len(kept) < _MOST_NODES:
            if (uid := pending.pop()) not in kept:
                kept[uid] = nodes[uid]
                pending += nodes[uid].owners
    return kept


def draw(history: History, violations: Sequence[Violation], *, settled: bool = False) -> Drawing:
    """The graph at the moment that the violations are about, or once the job had settled."""
    early = settled or {violation.check for violation in violations} == {owner_references.CHECK.name}
    mark = history.mark(SETTLED if early else END)
    every, sizes = _folded(_nodes(history, mark.seen if mark else None, violations))
    nodes = _chosen(every)
    placed: list[Node] = []
    edges = []

    def place(uid: str, depth: int) -> None:
        node = nodes[uid]
        node.x, node.y = 1 + min(depth, _DEEPEST) * _INDENT, 1 + len(placed) * _PITCH
        placed.append(node)
        for child_uid, child in nodes.items():
            if uid not in child.owners:
                continue
            if child in placed:  # a second owner, or a cycle: go round the right side
                others.append((child, node, child.owners[uid]))
                continue
            place(child_uid, depth + 1)
            path = f"M{node.x + 10} {node.y + HEIGHT}V{child.y + HEIGHT // 2}H{child.x}"
            edges.append((path, child.owners[uid]))

    others: list[tuple[Node, Node, bool]] = []
    for uid in sorted(nodes, key=lambda uid: not nodes.keys().isdisjoint(nodes[uid].owners)):
        if nodes[uid] not in placed:
            place(uid, 0)
    for child, owner, honoured in others:
        start, end = child.y + HEIGHT // 2 + 6, owner.y + HEIGHT // 2 - 6
        edges.append((f"M{BOX} {start}C{WIDTH} {start} {WIDTH} {end} {BOX} {end}", honoured))
    when = "once settled" if early and mark else "at the end"
    return Drawing(when, placed, edges, sum(size for uid, size in sizes.items() if uid not in nodes))
