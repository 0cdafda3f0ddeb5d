"""Errors, array types and the kernel decorator."""
