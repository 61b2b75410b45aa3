"""The languages that a sentence encoder was taught, as its model card lists them."""

from xhate_ray.pretrained import DEMO_MODEL, QUICK_MODEL

_PARAPHRASE = (
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn "
    "mr ms my nb nl pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"
)
_TAUGHT = {
    QUICK_MODEL: _PARAPHRASE,
    DEMO_MODEL: _PARAPHRASE,
}


def taught_languages(model: str) -> tuple[str, ...]:
    """Return the languages' codes. There are none for a model of which they are not known."""
    return tuple(_TAUGHT.get(model, "").split())
