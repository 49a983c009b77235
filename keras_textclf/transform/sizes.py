"""File sizes as people write them."""

import re
from numbers import Integral

from keras_textclf.errors import InputError

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmg])(i?))?b?\s*", re.IGNORECASE)


def parse_size(size: str | int) -> int:
    """Bytes, from a number of them or from "500KB", "1.5 MB" or "2MiB". 1 MB is 1,000,000."""
    found = _SIZE.fullmatch(str(size)) if isinstance(size, str | Integral) else None
    if found:
        number, prefix, binary = found.groups()
        power = "kmg".index(prefix.lower()) + 1 if prefix else 0
        if count := round(float(number) * (1024 if binary else 1000) ** power):
            return count
    raise InputError(f'max_size is {size!r}; give a size such as "1MB" or "500KB", or bytes.')


def format_size(size: float) -> str:
    return f"{size / 1e6:,.2f} MB" if size >= 999_500 else f"{size / 1e3:.0f} KB"
