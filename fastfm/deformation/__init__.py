"""Fitting a surface to a scan."""
