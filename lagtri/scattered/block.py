"""The NIERT block. Only observed tokens give keys and values, so they go first, and any others later."""

import torch
from torch import Tensor, nn

from .neighbours import Neighbours

Memory = list[tuple[Tensor, Tensor]]  # each layer's keys and values [B, n, H, w]
_LIFT = 16  # embedding channels for each coordinate and each value


class Layer(nn.Module):
    def __init__(self, inputs: int, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, width**-0.5  # of the whole width, as in the authors' code
        self.query, self.key, self.value = (nn.Linear(inputs, width) for _ in range(3))
        self.mix = nn.Linear(width, width)
        self.first_norm = nn.LayerNorm(width)
        self.second_norm = nn.LayerNorm(width)
        self.widen, self.narrow = nn.Linear(width, inner), nn.Linear(inner, width)

    def remember(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        heads = self.heads, -1
        return self.key(tokens).unflatten(-1, heads), self.value(tokens).unflatten(-1, heads)

    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor, neighbours: Neighbours) -> Tensor:
        queries = self.query(tokens)
        attended = neighbours.attend(queries.unflatten(-1, (self.heads, -1)), keys, values, self.scale)
        mixed = self.first_norm(queries + self.mix(attended.flatten(2)))  # the skip carries the queries
        return self.second_norm(mixed + self.narrow(self.widen(mixed).relu()))


class Block(nn.Module):
    def __init__(self, x_dim: int, y_dim: int, depth: int, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.embed_x, self.embed_y = nn.Linear(x_dim, _LIFT * x_dim), nn.Linear(y_dim, _LIFT * y_dim)
        self.no_value = nn.Parameter(torch.zeros(_LIFT * y_dim))
        inputs = [_LIFT * (x_dim + y_dim), *[width] * (depth - 1)]
        self.layers = nn.ModuleList(Layer(size, width, heads, inner) for size in inputs)
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, y_dim)
        )

    def silence(self) -> None:
        """Make the output zero."""
        for parameter in self.head[-1].parameters():
            nn.init.zeros_(parameter)

    def observe(
        self, x: Tensor, y: Tensor, neighbours: Neighbours, reconstruct: bool
    ) -> tuple[Memory, Tensor | None]:
        """What other tokens need of the observed points and, if asked, the output [B, n, dy] at them."""
        tokens, memory = torch.cat([self.embed_x(x), self.embed_y(y)], dim=-1), []
        for layer in self.layers:
            memory.append(layer.remember(tokens))  # type: ignore[operator]
            if reconstruct or layer is not self.layers[-1]:
                tokens = layer(tokens, *memory[-1], neighbours)
        return memory, self.head(tokens) if reconstruct else None

    def forward(self, x: Tensor, memory: Memory, neighbours: Neighbours) -> Tensor:
        """[B, T, dy] at positions without a value."""
        place = self.embed_x(x)
        tokens = torch.cat([place, self.no_value.to(place.dtype).expand(*x.shape[:2], -1)], dim=-1)
        for layer, pair in zip(self.layers, memory, strict=True):
            tokens = layer(tokens, *pair, neighbours)
        return self.head(tokens)
