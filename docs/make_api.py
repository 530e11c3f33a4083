"""Write api.md from the signatures and docstrings of the public names."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import lagtri

MODULES = lagtri, lagtri.meshing, lagtri.viz, lagtri.scattered, lagtri.datasets
PAGE = Path(__file__).with_name("api.md")
OPENING = """# API reference

`python docs/make_api.py` writes this page from the docstrings.
Shapes are in brackets: d dimensions, n nodes, t cells.
"""


def call_of(name: str, function: object) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def prose(thing: object) -> str:
    """The docstring, with its sections as lists."""
    text = re.sub(r"\n {8}", " ", inspect.cleandoc(thing.__doc__ or ""))
    text = re.sub(r"(?m)^ {4}([\w, ]+):", r"- `\1`:", text)
    text = re.sub(r"(?m)^(Args|Attributes):$", lambda title: f"{title[1]}:\n", text)
    return re.sub(r"\n {4}", " ", text).replace("Args:", "Arguments:")


def members(kind: type) -> Iterator[str]:
    """Documented methods and properties, those of lagtri's base classes included."""
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("lagtri")]
    for name, member in {name: member for base in own for name, member in vars(base).items()}.items():
        is_property = isinstance(member, property | cached_property)
        if not name.startswith("_") and (is_property or inspect.isfunction(member)) and member.__doc__:
            title = name if is_property else call_of(name, getattr(kind, name))
            yield f"- `.{title}`: {' '.join(prose(member).split())}"


def page() -> str:
    parts, seen = [OPENING], set()
    for module in MODULES:
        parts.append(f"## {module.__name__}\n")
        for name in module.__all__:
            if not callable(thing := getattr(module, name)) or thing in seen:
                continue
            seen.add(thing)
            parts.append(f"### {name}\n\n`{call_of(name, thing)}`\n\n{prose(thing)}\n")
            if inspect.isclass(thing) and (lines := list(members(thing))):
                parts.append("Methods and properties:\n\n" + "\n".join(lines) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
