"""Prunes, quantizes and fine-tunes a stack of dense ReLU layers for the least area."""
