"""Point location and blending: one kernel per device, and the differentiable operators over them."""
