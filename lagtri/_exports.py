"""Public names that load on first use, in the packages that Python 3.12 must be able to import.

`__lazy_modules__` would not do: older versions ignore it, and would import modules that they cannot run.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def on_first_use(package: str, homes: dict[str, list[str]]) -> Callable[[str], Any]:
    """A package's `__getattr__`, from the names that each submodule gives. "" lists submodules themselves."""
    home_of = {name: home for home, names in homes.items() for name in names}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{home_of[name] or name}")
        value = getattr(module, name) if home_of[name] else module
        setattr(sys.modules[package], name, value)
        return value

    return load
