"""The files of a container's volumes, in folders of this machine."""

from pathlib import Path

from killpoint.base.errors import ApiError
from killpoint.kube.api import AsyncApi, Object
from killpoint.node import container_config, pod_needs
from killpoint.node.process_container import ProcessContainer

_PROJECTED = ("configMap", "secret", "downwardAPI", "projected")
_READABLE = 0o644

Data = dict[tuple[str, str], dict[str, bytes]]  # of ConfigMaps and Secrets, by kind and name
Files = dict[str, tuple[bytes, int]]  # contents and modes, by relative path


def is_projected(volume: Object) -> bool:
    """Whether its files come from the API. Any other volume is a folder that begins empty."""
    return any(kind in volume for kind in _PROJECTED)


def token_audiences(volume: Object) -> list[str]:
    tokens = (source.get("serviceAccountToken") for source in pod_needs.sources(volume))
    return [token.get("audience", "") for token in tokens if token is not None]


async def read(api: AsyncApi, container: ProcessContainer, volume: Object, last: Data) -> Files:
    """As under a kubelet, the files stay when an object that is not optional goes. `last` keeps its data."""
    pod, tokens = container.pod, container.tokens
    files: Files = {}
    usual = next(volume[kind] for kind in _PROJECTED if kind in volume).get("defaultMode", _READABLE)
    for source in pod_needs.sources(volume):
        if token := source.get("serviceAccountToken"):
            files[token["path"]] = tokens[token.get("audience", "")].encode(), usual
        for item in source.get("downwardAPI", {}).get("items", ()):
            files[item["path"]] = (
                container_config.downward(pod, container.spec, item).encode(),
                item.get("mode", usual),
            )
        for field, kind in pod_needs.KINDS.items():
            if reference := source.get(field):
                name = reference.get("secretName") or reference.get("name", "")
                if (values := await container_config.data(api, pod, kind, name)) is None:
                    values = {} if reference.get("optional") else last.get((kind, name))
                if values is None:
                    raise ApiError(404, f"there is no {kind} {name}")
                last[kind, name] = values
                for item in reference.get("items") or [{"key": key, "path": key} for key in values]:
                    if item["key"] in values:
                        files[item["path"]] = values[item["key"]], item.get("mode", usual)
    return files


def write(folder: Path, files: Files, before: Files) -> None:
    """Each file is replaced at once. The API server has refused any path that leaves the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in before.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, (content, mode) in files.items():
        if before.get(name) != (content, mode):
            (draft := folder.with_name(f"{folder.name}.draft")).write_bytes(content)
            draft.chmod(mode | 0o400)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(folder / name)
