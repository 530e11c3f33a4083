"""Models that learn a family of functions, and then interpolate a new one from a few points."""

from .expressions import mathit
from .fields import from_fields, ptv_tasks, read_ptv
from .heat import read_tfrd, tfrd, tfrd_metrics
from .models import HINT, NIERT
from .presets import PRESETS, Preset
from .synthetic import d10, perlin
from .tasks import Tasks
from .training import errors, train

__all__ = [
    "HINT",
    "NIERT",
    "PRESETS",
    "Preset",
    "Tasks",
    "d10",
    "errors",
    "from_fields",
    "mathit",
    "perlin",
    "ptv_tasks",
    "read_ptv",
    "read_tfrd",
    "tfrd",
    "tfrd_metrics",
    "train",
]
