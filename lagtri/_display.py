"""Pictures for notebooks. The package's top level says who draws them, so that no lower layer imports viz."""

from collections.abc import Callable
from typing import Any

DRAWERS: dict[str, Callable[[Any], bytes]] = {}  # of PNG files, by the kind of object
