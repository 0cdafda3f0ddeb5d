"""What every layer uses: errors, names, array types, kernels and the mapping of work."""
