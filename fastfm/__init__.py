"""Statistical models of faces from raw 3D scans."""

__version__ = "0.1.0"
