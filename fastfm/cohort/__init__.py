"""Many scans: stages, the store of finished work, executors."""
