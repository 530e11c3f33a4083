"""The settings of the authors' code for each data set. Where the supplement differs, the code is followed."""

from typing import Any, NamedTuple

from .._inputs import as_size, check_choice


class Preset(NamedTuple):
    """The sizes of a model, and its loss.

    Attributes:
        blocks, depth: HINT's blocks, and the layers of the first. The others have two. NIERT has one block
            with all those layers.
        width, inner, heads: of each layer, of its feed-forward part, and of its attention.
        first_share, least: the neighbours of the first block, as a share of the observed points; and the
            fewest of any block, as a number or, below 1, a share.
        progressive: halve the neighbours at every block, as the supplement has it, and not just once.
        auxiliary: the weight of the loss on the observed points.
        absolute: 50 times the absolute error, in place of the squared one.
        power: of each task's mean squared error, in the loss of a model with the kernel block.
        stages, stage_width: Gaussian-process solves in the kernel block, and the width of their networks.
    """

    blocks: int = 4
    depth: int = 2
    width: int = 128
    inner: int = 128
    heads: int = 8
    first_share: float = 1.0
    least: float = 8
    progressive: bool = False
    auxiliary: float = 0.1
    absolute: bool = False
    power: float = 0.5
    stages: int = 3
    stage_width: int = 64


_TFRD = Preset(inner=512, heads=4, auxiliary=0.5, absolute=True)
PRESETS = {
    "perlin": Preset(),
    "mathit": Preset(blocks=2, depth=6, width=512, inner=512, auxiliary=0.5),
    "ptv": Preset(heads=4, first_share=0.25, least=0.125, auxiliary=0.5),
    "tfrd": _TFRD,
    "tfrd-hsink": _TFRD._replace(first_share=0.5),
    # Ours, for the kernel block and for minutes on a CPU.
    "small": Preset(blocks=2, width=32, inner=64, heads=2),
}


def preset_with(name: str, changes: dict[str, Any]) -> Preset:
    check_choice(name, "preset", tuple(PRESETS))
    if unknown := sorted(set(changes) - set(Preset._fields)):
        raise TypeError(f"there is no setting {unknown[0]!r}; there are {', '.join(Preset._fields)}")
    preset = PRESETS[name]._replace(**changes)
    sizes = "blocks", "depth", "width", "inner", "heads", "stages", "stage_width"
    checked: dict[str, Any] = {field: as_size(getattr(preset, field), field, 1, 4096) for field in sizes}
    preset = preset._replace(**checked)
    if preset.width % preset.heads:
        raise ValueError(f"width {preset.width} is no multiple of {preset.heads} heads")
    if not (0 < preset.first_share <= 1 and min(preset.least, preset.power) > 0 and preset.auxiliary >= 0):
        raise ValueError("first_share must be in (0, 1], least and power above 0, and auxiliary at least 0")
    return preset
