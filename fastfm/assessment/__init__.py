"""Norms, deviation, asymmetry and measurements."""
