"""Statistical models of faces from raw 3D scans."""
