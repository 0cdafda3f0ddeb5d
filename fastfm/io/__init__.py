"""Meshes, landmarks and models as files."""
