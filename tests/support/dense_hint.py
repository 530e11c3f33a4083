"""NIERT and HINT as published, on a model's weights: one sequence of tokens, dense attention, and a mask."""

import torch
from torch.nn import functional


def block_outputs(block, x, y, targets, count, fused=False):
    """At the observed points, their masked copies and the targets, when each sees `count` observed points."""
    n, places = x.shape[1], torch.cat([x, x, targets], dim=1)
    blank = block.no_value.expand(len(x), n + targets.shape[1], -1)
    tokens = torch.cat([block.embed_x(places), torch.cat([block.embed_y(y), blank], dim=1)], dim=2)
    allowed = torch.zeros(len(x), places.shape[1], places.shape[1], dtype=torch.bool, device=x.device)
    if count >= n:
        allowed[..., :n] = True
    else:
        distances = torch.cdist(places, x, compute_mode="donot_use_mm_for_euclid_dist")
        allowed.scatter_(2, distances.topk(count, largest=False).indices, True)
    for layer in block.layers:
        queries = layer.query(tokens)
        q, k, v = (
            t.unflatten(2, (layer.heads, -1)).transpose(1, 2)
            for t in (queries, layer.key(tokens), layer.value(tokens))
        )
        scale = queries.shape[2] ** -0.5
        if fused:
            attended = functional.scaled_dot_product_attention(q, k, v, allowed[:, None], scale=scale)
        else:
            attended = (q @ k.mT * scale).masked_fill(~allowed[:, None], -torch.inf).softmax(dim=3) @ v
        mixed = layer.first_norm(queries + layer.mix(attended.transpose(1, 2).flatten(2)))
        tokens = layer.second_norm(mixed + layer.narrow(layer.widen(mixed).relu()))
    return block.head(tokens).split([n, n, targets.shape[1]], dim=1)


def hint(model, x, y, targets, counts, fused=False):
    """The prediction, and the sum over the blocks of the mean squared error at the observed points."""
    total = auxiliary = 0
    for block, count in zip(model.blocks, counts, strict=True):
        observed, copies, predicted = block_outputs(block, x, y, targets, count, fused)
        total, auxiliary, y = total + predicted, auxiliary + functional.mse_loss(observed, y), y - copies
    return total, auxiliary
