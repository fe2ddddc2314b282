from pathlib import Path

import pytest

from srfstudy.runner.scrub import Scrubber


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in /data/x.csv", "in [out]/x.csv"),
        ("'/data', then /data.", "'[out]', then [out]."),
        ("/data/deep/x", "[deep]/x"),
        ("kg/data, /database, /data.csv", "kg/data, /database, /data.csv"),
        ("https://example.org/data/x", "https://example.org/data/x"),
    ],
)
def test_only_whole_folders_are_replaced(text, expected):
    assert Scrubber({Path("/data"): "[out]", Path("/data/deep"): "[deep]"})(text) == expected


def test_running_in_the_root_folder_leaves_slashes_alone(monkeypatch):
    monkeypatch.chdir("/")
    assert Scrubber({})("a / b") == "a / b"


def test_pictures_are_not_touched():
    output = {"image/png": "AA+/data/AA", "text/plain": ["/data/x"]}
    assert Scrubber({Path("/data"): "[out]"})(output) == {**output, "text/plain": ["[out]/x"]}
