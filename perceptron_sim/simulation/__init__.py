"""Simulates circuits, checks them against the software models, and records their traces."""
