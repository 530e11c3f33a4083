"""The search structure of a mesh, built once on the CPU as one flat array that both back ends read."""
