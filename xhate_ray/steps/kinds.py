"""Classes that are found by a stored name, and that must be complete when they are imported."""

import inspect
from abc import ABC
from typing import ClassVar, Self


class Kind(ABC):
    """A subclass that sets `kind` must set every class variable, and define every method."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" not in vars(cls):
            return
        for base in cls.__mro__:
            hints = inspect.get_annotations(base)
            variables = [name for name, hint in hints.items() if "ClassVar" in str(hint)]
            methods = vars(base).get("__abstractmethods__", ())
            lacking = [name for name in variables if not hasattr(cls, name)]
            lacking += [name for name in methods if getattr(cls, name) is getattr(base, name)]
            if lacking:
                raise TypeError(
                    f"{cls.__name__} lacks `{lacking[0]}`, which a {base.__name__} has."
                )

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """Return the subclasses that have been imported, by their `kind`."""
        found = {cls.kind: cls} if "kind" in vars(cls) else {}
        for subclass in cls.__subclasses__():
            found |= subclass.kinds()
        return found
