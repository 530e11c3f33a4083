"""Read any saved model, importing only what its kind needs."""

from importlib import import_module
from typing import Any

from ._files import FilePath
from ._model_file import read_model

# The module whose `restore` builds each kind.
_HOMES = {
    "LagRegressor": "regression.estimator",
    "LagAdapter": "nn.adapter",
    "NIERT": "scattered.models",
    "HINT": "scattered.models",
}


def load(path: FilePath) -> Any:
    """Read a model that its `save` or a `lagtri` command wrote. No code in the file is run."""
    description, content = read_model(path)
    if (kind := description.get("model")) not in _HOMES:
        raise ValueError(f"{path} holds a {kind!r}, which this lagtri does not know: upgrade lagtri")
    try:
        return import_module(f"lagtri.{_HOMES[kind]}").restore(description, content)
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged: its parts do not fit together ({error!r})") from None
