"""The name of a labelled set, and the only code that puts one together or takes one apart."""

from typing import Any, Literal, Self, cast

Part = Literal["train", "dev", "test", "adapt"]
DEV = "dev"
"""A candidate stores its probabilities on dev under this name."""
MIXED = "mixed"
"""This stands for the language of a file that holds several."""
KINDS = "kinds"


class SetName(str):
    """A name such as `gao.train` or `gao.de.test`. Keys and files hold it as that string.

    A training or dev set's name has no language. Where a domain is trained on in several, its
    `domain` is that of one of them, such as `hasoc2020-de`. The edition of a built-in set that also
    labels kinds of abuse is named as in `gahd.kinds.train`.
    """

    __slots__ = ()

    @classmethod
    def of(cls, domain: str, part: Part, language: str = "") -> Self:
        return cls(f"{domain}.{language}.{part}" if language else f"{domain}.{part}")

    @property
    def domain(self) -> str:
        return self.split(".")[0]

    @property
    def language(self) -> str:
        return "" if self.part in ("train", "dev") else "".join(self.split(".")[1:-1])

    @property
    def edition(self) -> str:
        """All of the name but its part."""
        return self.rpartition(".")[0]

    @property
    def part(self) -> Part:
        return cast(Part, self.split(".")[-1])

    def with_part(self, part: Part) -> Self:
        return type(self)(f"{self.edition}.{part}")

    def with_kinds(self) -> Self:
        return type(self)(f"{self.domain}.{KINDS}.{self.part}")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema  # Here, since training runs without pydantic.

        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
