"""Fashion-MNIST (Xiao, Rasul and Vollgraf 2017, MIT licence), from its four idx files."""

import gzip
import os
import sys
from pathlib import Path

import numpy as np
import torch

# Where Debian's and Ubuntu's package dataset-fashion-mnist puts them.
FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def read(part: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Images [m, 1, 28, 28] in [0, 1], and labels [m], of "train" or "t10k"."""
    paths = FOLDER / f"{part}-images-idx3-ubyte.gz", FOLDER / f"{part}-labels-idx1-ubyte.gz"
    if not all(path.exists() for path in paths):
        sys.exit(f"Fashion-MNIST is not in {FOLDER}: install dataset-fashion-mnist, or set FASHION_MNIST")
    images, labels = (np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8) for path in paths)
    return torch.tensor(images[16:]).view(-1, 1, 28, 28) / 255, torch.tensor(labels[8:]).long()
