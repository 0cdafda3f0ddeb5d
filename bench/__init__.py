"""Benchmarks, accuracy measurements and the training of the bundled landmarker."""
