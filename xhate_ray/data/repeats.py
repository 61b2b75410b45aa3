"""When two texts count as the same."""

import unicodedata


def normalised(text: str) -> str:
    """Equal for texts that differ only in case, spacing or Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(folded.split())
