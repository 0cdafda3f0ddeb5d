"""Meshes, cleaning, spatial indices and the sparse solver."""
