"""The yardstick: simulated scans with known truth, a scorer and the peers."""
