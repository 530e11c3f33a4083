"""Column names as people type them."""

import re
import unicodedata
from collections.abc import Sequence

_MOST_PIECES = 8  # between the commas of one name


def name_key(name: str) -> str:
    return re.sub(r" ?, ?", ",", " ".join(unicodedata.normalize("NFKC", name).casefold().split()))


def rejoined(pieces: Sequence[str], names: Sequence[str]) -> list[str]:
    """A list that was split at its commas, with the names put together again that hold commas themselves."""
    keys = set(map(name_key, names))
    if all(name_key(piece) in keys for piece in pieces) or not any("," in key for key in keys):
        return list(pieces)
    # For each start, the reading of the rest that leaves the fewest pieces unknown, with the most names.
    best: dict[int, tuple[int, list[str]]] = {len(pieces): (0, [])}
    for start in reversed(range(len(pieces))):
        readings = [
            (best[end][0] + (not is_known), [name, *best[end][1]])
            for end in range(start + 1, min(start + _MOST_PIECES, len(pieces)) + 1)
            if (is_known := name_key(name := ",".join(pieces[start:end])) in keys) or end == start + 1
        ]
        best[start] = min(readings, key=lambda reading: (reading[0], -len(reading[1])))
    return best[0][1]


def positions_of(names: Sequence[str], wanted: Sequence[str], where: str) -> list[int]:
    """Where each wanted name is among a table's. An exact match beats one in another letter case."""
    keys, positions = list(map(name_key, names)), []
    if absent := [name for name in wanted if name_key(name) not in keys]:
        present = ", ".join(map(repr, names[:40]))
        raise ValueError(f"no column is named {' or '.join(map(repr, absent))}. {where} has {present}")
    for name, wanted_key in zip(wanted, map(name_key, wanted), strict=True):
        alike = [at for at, key in enumerate(keys) if key == wanted_key]
        matches = [at for at in alike if names[at] == name.strip()] or alike
        if len(matches) > 1:
            raise ValueError(f"{len(matches)} columns are named {name!r}: rename all but one")
        if matches[0] in positions:
            raise ValueError(f"the column {name!r} is asked for twice")
        positions.append(matches[0])
    return positions


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(number) for number in range(count)]
