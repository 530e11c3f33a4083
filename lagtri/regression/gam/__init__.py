"""A generalised additive model: a curve for each column, and meshes on some pairs and triples of them."""
