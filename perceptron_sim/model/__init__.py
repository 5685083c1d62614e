"""Layers and their scales, quantization, the integer model and the float reference."""
