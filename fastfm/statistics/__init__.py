"""Procrustes, PCA, conditioning on known points, outliers."""
