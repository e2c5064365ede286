"""Metric and tag keys for names that MLflow would refuse."""

import hashlib
import re
import unicodedata

_SIGNS = {"<=": "le", ">=": "ge", "!=": "not", "<": "lt", ">": "gt"}


def key_for(name: str) -> str:
    """Return a readable slug of a name, with a hash that keeps different names apart."""
    spelled = re.sub("|".join(_SIGNS), lambda sign: f" {_SIGNS[sign[0]]} ", name)
    plain = unicodedata.normalize("NFKD", spelled).encode("ascii", "ignore").decode()
    slug = "_".join(re.findall(r"[A-Za-z0-9]+", plain))[:80]
    return f"{slug or 'name'}-{hashlib.sha256(name.encode()).hexdigest()[:10]}"
