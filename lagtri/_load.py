"""Read any saved model, importing only what its kind needs."""

from typing import Any

from ._files import FilePath
from ._model_file import read_model
lazy from .nn.adapter import restore as restore_adapter
lazy from .regression.classifier import restore as restore_classifier
lazy from .regression.estimator import restore as restore_regressor
lazy from .scattered.models import restore as restore_interpolator


def load(path: FilePath) -> Any:
    """Read a model that its `save` or a `lagtri` command wrote. No code in the file is run."""
    description, content = read_model(path)
    restore: Any
    match description.get("model"):
        case "LagRegressor":
            restore = restore_regressor
        case "LagClassifier":
            restore = restore_classifier
        case "LagAdapter":
            restore = restore_adapter
        case "NIERT" | "HINT":
            restore = restore_interpolator
        case kind:
            raise ValueError(f"{path} holds a {kind!r}, which this lagtri does not know: upgrade lagtri")
    try:
        return restore(description, content)
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged: its parts do not fit together ({error!r})") from None
