"""Installing CustomResourceDefinitions."""

from collections.abc import Callable, Sequence

from killpoint.base import loop
from killpoint.base.errors import ApiError, UsageError
from killpoint.kube.api import Api, Object


def define(api: Api, crds: Sequence[Object], put: Callable[[Object], Object]) -> Callable[[], bool]:
    """Store each with `put`. The result tells whether they are all served yet."""
    wanted: set[tuple[str, str]] = set()
    for crd in crds:
        try:
            spec = put(crd)["spec"]
        except ApiError as error:
            if error.code in (400, 404, 422) or "failed to create typed patch" in str(error):
                raise UsageError(f"the CRD {crd['metadata']['name']} was refused: {error}") from error
            raise
        versions = [version["name"] for version in spec["versions"] if version["served"]]
        wanted |= {(f"{spec['group']}/{version}", spec["names"]["plural"]) for version in versions}

    def established(crd: Object) -> bool:
        conditions = {c["type"]: c for c in api.get(crd)["status"].get("conditions") or []}
        if (names := conditions.get("NamesAccepted", {})).get("status") == "False":
            raise UsageError(f"the CRD {crd['metadata']['name']} was refused: {names['message']}")
        return bool(conditions.get("Established", {}).get("status") == "True")

    pending = list(crds)

    def served() -> bool:
        while pending and established(pending[0]):  # reading a large one again would delay the others
            del pending[0]
        return not pending and wanted <= {(r.api_version, r.plural) for r in loop.run(api.aio.discover())}

    return served
