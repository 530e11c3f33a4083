"""The precision of sums on tensors."""

import torch


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype of the weights for a table: half precision is summed in float32."""
    return dtype if dtype == torch.float64 else torch.float32
