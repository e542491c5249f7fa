"""Tells words from what only a machine or a password would be made of."""

import functools
import itertools
import re

# Each letter, and those that usually follow it in English and in Kubernetes' field names.
_FOLLOWERS = (
    "a:bcdefgiklmnprstuvwxy b:acdeijlmoprsuy c:acehiklorstuy d:adegilmorsuy e:abcdefghilmnpqrstuvwxy "
    "f:aefilorstuy g:aeghilnorsu h:aeiortuy i:abcdefgklmnoprstvxz j:eosu k:einsuw l:acdeilopstuvy "
    "m:abeimopsu n:acdefghiklmnopstuvy o:abcdefgiklmnoprstuvwxy p:adehiloprstuy q:u "
    "r:abcdefgiklmnoprstuvwy s:acefhiklmnoprstuwy t:acdefhilnoprstuwy u:abcdegilmnoprst v:aeio "
    "w:aehinors x:aceipt y:ceimnpstw z:aei"
)
_USUAL = {(entry[0], follower) for entry in _FOLLOWERS.split() for follower in entry[2:]}
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TECHNICAL = re.compile(r"(?i)\d{1,5}|v\d{1,2}((alpha|beta)\d)?|k8s|x509|(base|sha|utf|u?int)\d{1,3}")
_LONGEST = 15


@functools.lru_cache(maxsize=8192)
def is_word(text: str) -> bool:
    """`progress`, `FAILED`, `PodsReady`, `v1beta1` and `8080` are words. `hunter2` and `xkqjzv` are not."""
    if not (text.isascii() and text.isalpha()):
        return bool(_TECHNICAL.fullmatch(text))
    humps = _HUMP.findall(text)
    oddities = sum(len(hump) < 3 for hump in humps)
    oddities += sum(pair not in _USUAL for hump in humps for pair in itertools.pairwise(hump.lower()))
    return len(text) <= 3 or (oddities <= 1 and max(map(len, humps)) <= _LONGEST)


def is_plain(text: str) -> bool:
    """Whether it is words, with nothing but ordinary punctuation between them."""
    return all(map(is_word, re.findall(r"""[^\s.,:;/\\='"()\[\]{}_-]+""", text)))
