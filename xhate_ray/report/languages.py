"""What a reader calls a language."""

from babel import Locale

_NAMES = Locale("en").languages


def language_name(code: str) -> str:
    """Return a language's English name. An unknown code is returned as it is."""
    first, _, rest = code.replace("_", "-").partition("-")
    if first not in _NAMES:
        return code
    return f"{_NAMES[first]} ({code})" if rest else str(_NAMES[first])
