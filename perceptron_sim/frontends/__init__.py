"""Front ends: convert a DESIGN, a logic file or a trained estimator into a model."""
