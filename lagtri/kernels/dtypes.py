"""The precision of sums on tensors."""

import torch


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype of the weights for a table: half precision is summed in float32."""
    return torch.promote_types(dtype, torch.float32)
