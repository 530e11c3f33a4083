"""An array that the kernels read, with its copies on devices."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from . import layout

# By `id`. While it compiles, torch 2.11 hands only numbers, not objects, to the code that makes a copy.
LIVING: "WeakValueDictionary[int, Resident]" = WeakValueDictionary()


class Resident:
    """It is built on first use, and again if a rule needs the boundary's faces and it has none."""

    def __init__(self) -> None:
        self._built: tuple[NDArray, bool] | None = None
        self._copies: WeakValueDictionary[tuple, Any] = WeakValueDictionary()
        LIVING[id(self)] = self

    def build(self, with_faces: bool) -> NDArray:
        raise NotImplementedError

    def array(self, rule: int) -> NDArray:
        built, with_faces = self._built, rule in layout.WITH_FACES
        if built is None or (with_faces and not built[1]):
            built = self._built = self.build(with_faces), with_faces
        return built[0]

    def copy_on(self, device: Any, rule: int, upload: Callable[[NDArray, Any], Any]) -> Any:
        """The tensor on a device. All who hold it share it, and it is freed with the last of them."""
        if (copy := self._copies.get(key := (rule in layout.WITH_FACES, device))) is None:
            copy = self._copies[key] = upload(self.array(rule), device)
        return copy

    def keep(self, name: str, copy: Any) -> None:
        """Hold a copy from now on. Compiled code can read an attribute, but cannot look into a cache."""
        setattr(self, name, copy)
