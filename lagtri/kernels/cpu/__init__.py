"""Numba kernels and their launchers. They take C-contiguous NumPy arrays and do not import torch."""
