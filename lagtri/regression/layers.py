"""A fit as a torch layer."""

import numpy as np
import torch

from ..nn import HatLinear, LagLinear
from ..nn.knots import filled_in, spread_apart
from .model import Term


def as_layer(terms: list[Term], dtype: torch.dtype | None) -> LagLinear | HatLinear:
    channels = terms[0].values.shape[1]
    if len(terms) == 1:
        layer: LagLinear | HatLinear = LagLinear(terms[0].basis, channels, dtype=dtype)
        values = terms[0].values
    else:
        # Columns with fewer knots get more, on the same lines.
        n = max(term.mesh.n_nodes for term in terms)
        knots = spread_apart(np.stack([filled_in(term.mesh.points[:, 0], n) for term in terms]))
        layer = HatLinear(len(terms), channels, n, dtype=dtype).set_knots(knots)
        values = np.stack([np.column_stack([filled_in(c, n) for c in term.values.T]) for term in terms])
    layer.weight.data.copy_(torch.from_numpy(values))
    return layer
