"""Files that commit c41b1ed wrote still open, and their columns keep their meaning."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from srfstudy.analyze.folder import check_folder
from srfstudy.cli import main
from srfstudy.runner import RequestError
from srfstudy.runner.manifest import read_manifest, record_failure

RELEASED = Path(__file__).with_name("format_1")


def test_a_released_folder_takes_a_new_run_and_keeps_its_entries(tmp_path):
    out = Path(shutil.copytree(RELEASED, tmp_path / "out"))
    record_failure(out, "speed", "speed has not finished")
    assert read_manifest(out)["notebooks"] == read_manifest(RELEASED)["notebooks"]
    assert 'href="interpretability.html"' in (out / "index.html").read_text(encoding="utf-8")


def test_a_released_analysis_is_known_as_ours_and_may_be_replaced(tmp_path):
    (tmp_path / "scores.csv").touch()
    with pytest.raises(RequestError, match="would be overwritten"):
        check_folder(tmp_path, [])
    shutil.copy(RELEASED / "analysis.json", tmp_path)
    check_folder(tmp_path, [])


def test_released_rows_are_recomputed_from_their_seeds():
    result = CliRunner().invoke(main, ["verify", str(RELEASED), "--jobs", "1"])
    assert "The sampled rows of 2 files agree" in result.output
