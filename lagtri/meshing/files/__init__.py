"""Mesh and polygon files. Each format's module gives `Contents`, and `read.py` makes a mesh of them."""
