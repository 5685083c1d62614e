"""Imports trained networks as a float graph, and quantizes that graph to a model."""
