"""Fixtures that tests in every folder may use."""

import pytest

from tests.browser_fixtures import browser
from tests.cohort_fixtures import built, model, run, undisturbed

__all__ = ["browser", "built", "model", "run", "undisturbed"]


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
