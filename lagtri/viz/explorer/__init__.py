"""The explorer: `state` knows nothing of matplotlib, the panels draw it, and `window` wires up the events."""

from .window import Explorer, explore

__all__ = ["Explorer", "explore"]
