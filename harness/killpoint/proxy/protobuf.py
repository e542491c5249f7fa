"""Just enough of Kubernetes' protobuf encoding to tell which object a body is about.

Every kind keeps its metadata in field 1, so no schema is needed.
"""

from collections.abc import Iterator
from contextlib import suppress

MAGIC = b"k8s\x00"
_METADATA = {"name": 1, "generateName": 2, "namespace": 3, "uid": 5, "resourceVersion": 6}
_FIXED_SIZES = {1: 8, 5: 4}


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("truncated varint")


def _each_field(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The length-delimited fields of a message, as far as it can be read."""
    position = 0
    with suppress(ValueError, KeyError):
        while position < len(data):
            tag, position = _varint(data, position)
            if tag & 7 == 0:
                _, position = _varint(data, position)
            elif tag & 7 == 2:
                size, position = _varint(data, position)
                if position + size > len(data):
                    return
                yield tag >> 3, data[position : position + size]
                position += size
            else:
                position += _FIXED_SIZES[tag & 7]


def _fields(data: bytes) -> dict[int, bytes]:
    return dict(_each_field(data))


def strings(message: bytes, depth: int = 12) -> Iterator[str]:
    """Every string in a message. With no schema, each field is also read as a message."""
    for _, content in _each_field(message) if depth else ():
        text = content.decode(errors="replace")
        if "".join(text.split()).isprintable():
            yield text
        yield from strings(content, depth - 1)


def read(body: bytes) -> dict[str, object]:
    """The fields that killpoint uses, named as in JSON."""
    envelope = _fields(body[len(MAGIC) :])
    kind = _fields(envelope.get(1, b"")).get(2, b"")
    message = _fields(envelope.get(2, b""))
    if kind == b"Status":
        return {"message": message.get(3, b"").decode(errors="replace")}
    if kind == b"DeleteOptions":
        return {"dryRun": 5 in message}
    metadata = _fields(message.get(1, b""))
    return {"metadata": {key: metadata.get(n, b"").decode(errors="replace") for key, n in _METADATA.items()}}


def _field(number: int, content: bytes) -> bytes:
    size, prefix = len(content), bytearray([number << 3 | 2])
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + content


def moved(body: bytes, namespace: str) -> bytes:
    """A field that comes twice is merged, or replaced, so the new namespace is only appended."""
    envelope = _fields(body[len(MAGIC) :])
    if _fields(envelope.get(1, b"")).get(2) == b"DeleteOptions":
        return body
    return body + _field(
        2, envelope.get(2, b"") + _field(1, _field(_METADATA["namespace"], namespace.encode()))
    )
