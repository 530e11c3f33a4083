"""The file of a saved model: safetensors arrays with a JSON description. Reading one runs no code.

The GPU check imports this file on hosts that have neither safetensors nor lazy imports.
"""

import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._files import FilePath, check_readable, write_atomically

_VERSIONS = "1", "2"


def _checksum(description: str, arrays: dict[str, NDArray]) -> str:
    total = zlib.crc32(description.encode())
    for name in sorted(arrays):
        total = zlib.crc32(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode(), total)
        total = zlib.crc32(arrays[name].data, total)
    return str(total)


def write_model(
    path: FilePath, description: dict[str, Any], arrays: dict[str, NDArray], version: int = 1
) -> None:
    """`version` is the earliest format that can hold the model."""
    import safetensors.numpy

    text = json.dumps(description, default=np.generic.item)
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = {"lagtri_format": str(version), "description": text, "crc32": _checksum(text, arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def read_model(path: FilePath) -> tuple[dict[str, Any], dict[str, NDArray]]:
    import safetensors

    check_readable(path)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            version = metadata.get("lagtri_format")
            arrays = {name: file.get_tensor(name) for name in file.offset_keys() if version in _VERSIONS}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged or is not a lagtri model: {error}") from None
    if version is None:
        raise ValueError(f"{path} is a safetensors file, but not a lagtri model")
    if version not in _VERSIONS:
        raise ValueError(
            f"{path} has format {version!r}, but this lagtri reads up to {_VERSIONS[-1]}: upgrade lagtri"
        )
    if metadata.get("crc32") != _checksum(metadata.get("description", ""), arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    return json.loads(metadata["description"]), arrays
