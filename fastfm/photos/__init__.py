"""Cameras, and fitting a model to the landmarks of photographs."""
