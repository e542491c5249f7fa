"""Whether a subject knew that an object had finished when killpoint tidied it away."""

from killpoint.model import contents, naming, outcomes
from killpoint.model import events as e
from killpoint.model.history import History


def came_too_early(history: History, tidied: e.Tidied) -> bool:
    """If the subject has sent only heartbeats since the object finished, it cannot tell this from a loss."""
    ended = min((v.at for v in history.all_lives()[tidied.uid] if outcomes.ended(v.object)), default=0)
    writes = [write for write in history.writes() if write.at <= tidied.at]
    # The last one counts in any case: the subject's watch can be quicker than killpoint's.
    since = [write for write in writes[:-1] if write.at >= ended] + writes[-1:]
    return all(_is_heartbeat(history, write) for write in since)


def _is_heartbeat(history: History, write: e.Request) -> bool:
    """It changes nothing in the job that the clean runs agree on."""
    if write.creates or write.verb.startswith("delete"):
        return False
    if write.uid not in history.lives():
        return True
    alias = naming.base(history.alias(history.lives()[write.uid][0].object))
    paths = contents.written(history, write.uid, [write])
    for end in history.baseline.ends.values() if history.baseline else ():
        if clean := end.contents.get(alias):
            paths -= {*clean.varying, *(path for path, value in clean.same.items() if value is None)}
    return not paths
