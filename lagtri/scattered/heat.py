"""TFRD: temperature on a plate with fixed heat sources of random power, from fixed sensors.

Fields are [row, column] on 200 x 200 nodes, and the last row is the top edge. Layouts and sensors are those
of the MIT-licensed samples of github.com/shendu-sw/TFR-HSS-Benchmark.
"""

__lazy_modules__ = ["scipy.io", "scipy.io.matlab"]

import re
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from scipy.sparse.linalg import splu

from .._files import FilePath
from .._inputs import Floats, Ints, check_choice
from ..meshing import Mesh, grid
from .tasks import Tasks

SIDE, AMBIENT, SCALE = 200, 298, 50  # a value is (kelvin - AMBIENT) / SCALE
_METRES, _MOST_POWER = 0.1, 30_000

# Rectangle, Capsule or Disc; width x height in mm; * fades from the centre; (column, row) in half mm.
_SOURCES = {
    "hsink": "R12x12(38,183) R16x30(175,158) R15x15(90,29) R30x30(160,50) R20x20(137,177) C30x15(72,67) "
    "C20x40(42,131) C15x30(85,159) C20x30(120,110) C30x20(44,28)",
    "adlet": "R15x15(32,183) R10x20(185,158) R20x30(165,50) C15x20(145,167) C15x30(72,67) C30x15(42,131) "
    "D20x20*(93,159) D28x28*(120,110) D20x20*(34,28) D24x24*(110,28)",
    "dsine": "R16x12*(38,183) R12x15*(175,158) R24x24*(90,29) R12x24*(160,50) R15x12*(137,177) "
    "R12x24*(72,80) R18x18*(30,131) R24x12*(85,159) R12x12*(120,110) R18x18*(34,28) R18x12*(72,122) "
    "R18x9*(122,80)",
}
# Row and column.
_EDGE_SENSORS = "0,1 0,198 1,0 1,100 1,199 100,1 100,198 198,0 198,100 198,199 199,1 199,198 "
_SENSORS = {
    "hsink": "5,173 28,44 28,90 50,160 67,71 68,121 69,12 79,7 97,98 98,164 110,120 111,191 122,91 131,42 "
    "144,154 158,175 159,85 177,137 183,38 188,66",
    "adlet": "1,145 28,34 28,110 50,165 59,188 67,71 68,16 74,125 86,191 102,194 108,82 110,120 111,42 "
    "131,42 136,153 158,185 159,93 167,144 176,47 183,32",
    "dsine": "19,176 28,34 28,90 50,160 53,15 80,71 80,122 90,15 94,146 110,120 120,173 122,71 131,30 154,48 "
    "158,175 159,85 174,186 177,137 181,159 183,38 186,68 192,140",
}
CASES = tuple(_SOURCES)
_POSITIONS = np.indices((SIDE, SIDE)).reshape(2, -1)[::-1].T / 100 - 1


def heat_sources(case: str) -> Floats:
    """Each source's power density [s, SIDE²] at unit intensity."""
    check_choice(case, "case", CASES)
    millimetres, shapes = (_POSITIONS + 1) * 100 * (1000 * _METRES / (SIDE - 1)), []
    for kind, width, height, fades, column, row in re.findall(
        r"(\w)(\d+)x(\d+)(\*?)\((\d+),(\d+)\)", _SOURCES[case]
    ):
        halves = np.array([width, height], float) / 2
        offsets = np.abs(millimetres - np.array([column, row], float) / 2)
        corner = 0 if kind == "R" else halves.min()  # all three are rectangles with rounded corners
        inside = np.linalg.norm((offsets - (halves - corner)).clip(0), axis=1) <= corner
        reach = halves[0] if kind == "D" else np.linalg.norm(halves)
        shapes.append(inside * np.exp(-bool(fades) * (offsets**2).sum(axis=1) / reach**2))
    return np.array(shapes)


def _stiffness_and_mass(mesh: Mesh) -> tuple[sparse.csr_array, sparse.csr_array]:
    corners, areas = mesh.points[mesh.simplices], mesh.volumes[:, None, None]
    opposite = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    entries = mesh.simplices.repeat(3, axis=1).ravel(), np.tile(mesh.simplices, 3).ravel()
    blocks = opposite @ opposite.mT / (4 * areas), areas * (1 + np.eye(3)) / 12
    stiffness, mass = (
        sparse.csr_array((block.ravel(), entries), shape=(mesh.n_nodes,) * 2) for block in blocks
    )
    return stiffness, mass


@cache
def responses(case: str) -> Floats:
    """[1 + s, SIDE²] kelvin above AMBIENT: the field without heat, and what each source adds at 1."""
    loads, mesh = heat_sources(case), grid(*[np.linspace(0, _METRES, SIDE)] * 2)
    (up, across), (stiffness, mass) = mesh.points.T, _stiffness_and_mass(mesh)
    top = up == _METRES
    held = {
        "hsink": top & (np.abs(across - 0.05) <= 0.005),
        "dsine": top,
        "adlet": (np.abs(mesh.points - 0.05) > 0.05 - 1e-9).any(axis=1),
    }[case]
    fields = np.zeros((mesh.n_nodes, 1 + len(loads)))
    fields[top, 0] = 0 if case == "hsink" else 15 * np.sin(np.pi * across[top] / _METRES)
    right = mass @ np.pad(loads.T, ((0, 0), (1, 0))) - stiffness @ fields
    fields[~held] = splu(stiffness[~held][:, ~held].tocsc()).solve(right[~held])
    return np.ascontiguousarray(fields.T)


def sensors(case: str) -> Ints:
    """Their numbers among the nodes."""
    check_choice(case, "case", CASES)
    return np.sort(np.array(re.findall(r"(\d+),(\d+)", _EDGE_SENSORS + _SENSORS[case]), int) @ [SIDE, 1])


def tfrd(count: int, seed: int = 0, *, case: str = "adlet", targets: int | None = None) -> Tasks:
    """Fields of "hsink", "adlet" or "dsine". The targets are all 40,000 nodes, or so many random ones."""
    rng, fields = np.random.default_rng(seed), responses(case) / SCALE
    powers = np.column_stack([np.ones(count), rng.uniform(0, _MOST_POWER, (count, len(fields) - 1))])
    wanted = np.arange(SIDE**2) if targets is None else rng.choice(SIDE**2, targets, replace=False)
    seen, asked = (
        (
            torch.from_numpy(_POSITIONS[nodes]).expand(count, -1, -1),
            torch.from_numpy(powers @ fields[:, nodes])[..., None],
        )
        for nodes in (sensors(case), wanted)
    )
    return Tasks(*seen, *asked)


def read_tfrd(*paths: FilePath) -> Tasks:
    """Published .mat files: `u` is the field in kelvin, and `u_obs` is 0 except at the sensors."""

    tasks = []
    for path in paths:
        with Path(path).open("rb") as file:
            try:
                content = loadmat(file, variable_names=("u", "u_obs"))
            except (
                ValueError,
                OSError,
                TypeError,
                IndexError,
                MatReadError,
                NotImplementedError,
                zlib.error,
            ) as error:
                raise ValueError(
                    f"{path} is damaged or is no MATLAB file of version 5 to 7.2: {error}"
                ) from None
        if any(np.shape(content.get(name)) != (SIDE, SIDE) for name in ("u", "u_obs")):
            raise ValueError(f"{path} must hold u and u_obs, each {SIDE} x {SIDE}")
        field, readings = (content[name].ravel().astype(np.float64) for name in ("u", "u_obs"))
        field, readings, seen = (field - AMBIENT) / SCALE, (readings - AMBIENT) / SCALE, readings > 0
        tasks.append((_POSITIONS[seen], readings[seen], _POSITIONS, field))
    if not tasks:
        raise ValueError("read_tfrd needs at least one file")
    return Tasks.of(tasks)


def tfrd_metrics(errors: Floats, case: str) -> dict[str, Floats]:
    """The benchmark's five figures [B] in kelvin, from the errors [B, 40,000] of the values."""
    kelvin, on_source = SCALE * np.abs(errors).reshape(-1, SIDE**2), heat_sources(case).any(axis=0)
    border = np.pad(np.zeros((SIDE - 4,) * 2, bool), 2, constant_values=True).ravel()
    means = {"MAE": kelvin, "CMAE": kelvin[:, on_source], "BMAE": kelvin[:, border]}
    worst = {"MaxAE": kelvin.max(axis=1), "M-CAE": means["CMAE"].max(axis=1)}
    return {name: part.mean(axis=1) for name, part in means.items()} | worst
