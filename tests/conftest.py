import gc
import os

# Before numpy loads: the test workers already fill the cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from srfstudy.settings import OBJECTS_PER_COLLECTION

gc.set_threshold(OBJECTS_PER_COLLECTION)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_cache_and_no_network(tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith("SRFSTUDY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SRFSTUDY_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("SRFSTUDY_OFFLINE", "1")
