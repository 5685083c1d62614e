"""Trains a model on the simulated learning core, tunes its settings and scores it."""
