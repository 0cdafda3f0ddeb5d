"""Fixtures that tests in every folder may use."""

from tests.cohort_fixtures import built, model, run, undisturbed

__all__ = ["built", "model", "run", "undisturbed"]
