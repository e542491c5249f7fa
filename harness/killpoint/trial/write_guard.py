"""In a cluster that others use, keeps a subject from changing what its trial did not make."""

from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import AsyncApi
from killpoint.model.events import Request
from killpoint.proxy.wire import Call
from killpoint.trial.recorder import Recorder

_REVIEWS = ("authorization.k8s.io", "authentication.k8s.io")
_REACH_INTO = ("exec", "attach", "portforward", "proxy")


class WriteGuard:
    """Lives on the loop. The proxy lends the subject the user's own credentials."""

    def __init__(self, api: AsyncApi, recorder: Recorder) -> None:
        self._api = api
        self._recorder = recorder

    async def forbids(self, call: Call) -> str | None:
        """Why a request is refused."""
        is_read = call.verb in ("get", "list", "watch") and call.subresource not in _REACH_INTO
        if is_read or call.group in _REVIEWS or self._is_home(call) or await self._is_harmless(call):
            return None
        where = f" in the namespace {call.namespace}" if call.namespace else ""
        reason = (
            f"killpoint refused to {call.verb} {call.resource} {call.name}".rstrip()
            + f"{where}: on an existing cluster a subject may change only what its trial made"
        )
        if call.plural != "events":
            self._recorder.inconclusive(reason)
        return reason

    def _is_home(self, call: Call) -> bool:
        history = self._recorder.history
        made = {
            request.name
            for request in history.of(Request)
            if request.creates and request.resource == "namespaces"
        }
        is_own = (call.resource, call.name) == ("namespaces", history.namespace) and call.verb == "patch"
        is_own |= call.elects_leader and call.namespace != "kube-node-lease"  # it has been moved to ours
        return is_own or call.namespace in {history.namespace, *made}

    async def _is_harmless(self, call: Call) -> bool:
        if call.dry_run and call.subresource not in _REACH_INTO:
            return True
        if not call.can_be_step:  # nothing would follow it, and remove it
            return False
        if not call.name:
            return call.verb == "create"
        try:
            found = await self._api.request("GET", call.object_path)
        except ApiError as error:
            return error.code == 404
        uid = objects.uid(found)
        return uid in self._recorder.history.made() or uid in self._recorder.latest
