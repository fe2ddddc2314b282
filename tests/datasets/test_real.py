"""The five data sets. The hubs are a loopback stand-in that serves made-up rows.

Its routes and replies follow the source of ucimlrepo 0.0.7 and kagglehub 1.0.3.
"""

import json
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from srfstudy.datasets import DatasetUnavailable, load_dataset, sources
from srfstudy.datasets.catalogue import CATALOGUE


def made_up(name):
    publication = CATALOGUE[name]
    values = np.random.default_rng(0).uniform(1, 9, (publication.n_rows, len(publication.columns)))
    return pd.DataFrame(values.round(3), columns=publication.columns)


def made_up_songs():
    songs = made_up("song").assign(song_name=lambda frame: "Tune " + frame.index.astype(str))
    songs["key"] = [4] * 8 + [5] * (len(songs) - 8)
    songs.loc[:3, "song_name"] = ["Rain", "RAIN - Remastered", "Rain (feat. Sun)", "(Hey) Rain"]
    songs.iloc[5, :-2] = songs.iloc[4, :-2]
    songs.loc[6, "song_name"] = "NA"
    songs.loc[7, "song_popularity"] = 0
    return songs


def write_publishers_file(name, folder):
    table = made_up_songs() if name == "song" else made_up(name)
    path = folder / next(iter(CATALOGUE[name].files))
    if name == "abalone":
        table.insert(0, "sex", "M")
        table.to_csv(path, header=False, index=False)
    elif name == "mpg":
        table.insert(0, "mpg", table.pop("mpg"))
        table.assign(name="a car").to_csv(path, sep=" ", header=False, index=False)
        path.write_text('25 4 98 ? 2046 19 71 1\t"no power"\n' + path.read_text())
    elif name == "wine":
        table.rename(columns=lambda c: c.replace("_", " ")).to_csv(path, sep=";", index=False)
    else:
        table.to_csv(path, index=False)
    return path


def hub_table(route):
    if route.endswith("DownloadDataset"):
        return made_up_songs()
    if route == "/1.csv":
        return made_up("abalone").rename(columns=str.capitalize).assign(Sex="M")
    if route == "/9.csv":
        return made_up("mpg").iloc[:, ::-1].assign(car_name="a car")
    white = made_up("wine").rename(columns={"ph": "pH"}).assign(color="white")
    return pd.concat([white.head(50).assign(color="red"), white])


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests += 1
        hub.asked.set()
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if hub.fault == "slow":
            hub.released.wait()
        elif hub.fault == "down":
            self.send_error(503)
        elif self.path.startswith("/api/dataset?id="):
            url = f"{hub.url}/{self.path.partition('=')[2]}.csv"
            data = {"name": "set", "data_url": url, "variables": []}
            data |= {"additional_info": None, "intro_paper": None}
            self.reply(json.dumps({"status": 200, "data": data}), "application/json")
        elif self.path.endswith("GetDataset"):
            self.reply(json.dumps({"currentVersionNumber": 1}), "application/json")
        else:
            table = hub_table(self.path)
            rows = table.head(len(table) // 2) if hub.fault == "half" else table
            self.reply(rows.to_csv(index=False), "text/csv")

    do_POST = do_GET

    def reply(self, text, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SRFSTUDY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SRFSTUDY_OFFLINE", "1")
    monkeypatch.delenv("SRFSTUDY_DATA", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def any_values(monkeypatch):
    for name, publication in CATALOGUE.items():
        monkeypatch.setitem(CATALOGUE, name, replace(publication, checksum=""))


@pytest.fixture
def hub(any_values, cache, tmp_path, monkeypatch):
    from kagglesdk import kaggle_env

    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.fault, server.requests, server.released = None, 0, threading.Event()
    server.asked = threading.Event()
    monkeypatch.setattr("ucimlrepo.fetch.API_BASE_URL", f"{server.url}/api/dataset")
    monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, server.url)
    monkeypatch.setattr("kagglehub.clients.get_kaggle_credentials", lambda: None)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SRFSTUDY_OFFLINE")
    for wheel in ["sklego.datasets", "mlxtend.data"]:
        monkeypatch.setitem(sys.modules, wheel, None)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("name", "shape", "checksum"),
    [
        ("abalone", (800, 7), "757055654089eaf8"),
        ("boston", (506, 13), "832e894115c56dd2"),
        ("mpg", (392, 7), "ae2460f71f1ad184"),
    ],
)
def test_wheels_give_the_values_of_the_publishers_files(name, shape, checksum):
    dataset = load_dataset(name)
    assert dataset.X.shape == shape
    assert dataset.checksum.startswith(checksum)
    assert set(dataset.X.dtypes) == {dataset.y.dtype} == {np.dtype(float)}


@pytest.mark.parametrize("name", ["abalone", "wine", "mpg", "song"])
def test_hub_cache_and_folder_give_one_frame(name, hub, tmp_path, monkeypatch):
    downloaded = load_dataset(name)
    requests = hub.requests
    cached = load_dataset(name)
    path = write_publishers_file(name, tmp_path)
    monkeypatch.setenv("SRFSTUDY_DATA", str(tmp_path))
    supplied = load_dataset(name)

    assert hub.requests == requests
    assert downloaded.source.startswith("downloaded from")
    assert (cached.source, supplied.source) == (
        "the download cache",
        f"{path.name} in SRFSTUDY_DATA",
    )
    for other in (downloaded, cached):
        pd.testing.assert_frame_equal(other.X, supplied.X, check_exact=True)
        assert other.checksum == supplied.checksum
        assert list(other.groups) == list(supplied.groups)


def test_songs_are_selected_and_grouped_by_title_or_inputs(any_values, tmp_path, monkeypatch):
    write_publishers_file("song", tmp_path)
    monkeypatch.setenv("SRFSTUDY_DATA", str(tmp_path))
    songs = load_dataset("song")
    assert songs.X.shape == (7, 12)
    assert list(songs.groups) == [0, 0, 0, 1, 2, 2, 3]


@pytest.mark.parametrize("name", ["wine", "song"])
@pytest.mark.parametrize(
    ("fault", "reason"), [("down", "503"), ("slow", "no answer within"), ("half", "complete rows")]
)
def test_a_failing_hub_gives_reason_and_remedy_and_no_cache(
    name, fault, reason, hub, cache, monkeypatch
):
    hub.fault = fault
    if fault == "slow":
        monkeypatch.setattr(sources, "WAIT_SECONDS", 0.3)
    with pytest.raises(DatasetUnavailable, match=f"{reason}.*set SRFSTUDY_DATA"):
        load_dataset(name)
    assert hub.asked.wait(30)  # An abandoned download must not outlive the stand-in's address.
    assert not cache.exists()


def test_a_tls_failure_is_named(hub, monkeypatch):
    monkeypatch.setattr("ucimlrepo.fetch.API_BASE_URL", hub.url.replace("http", "https"))
    # Answer the handshake at once, in plain text.
    monkeypatch.setattr(
        StandIn, "handle", lambda self: self.rfile.read1() and self.wfile.write(b"not TLS\n")
    )
    with pytest.raises(DatasetUnavailable, match=r"SSL.*set SRFSTUDY_DATA"):
        load_dataset("wine")


def test_offline_asks_no_hub(hub, monkeypatch):
    monkeypatch.setenv("SRFSTUDY_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable, match=r"SRFSTUDY_OFFLINE.*winequality-white\.csv"):
        load_dataset("wine")
    assert hub.requests == 0


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_file_is_refused_by_name(share, hub, cache, tmp_path, monkeypatch):
    load_dataset("wine")
    for path in [cache / "datasets" / "wine.csv", write_publishers_file("wine", tmp_path)]:
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        with pytest.raises(DatasetUnavailable, match=f"{path.name} is refused"):
            load_dataset("wine")
        monkeypatch.setenv("SRFSTUDY_DATA", str(tmp_path))


def test_a_mistyped_folder_or_name_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("SRFSTUDY_DATA", str(tmp_path / "nowhere"))
    with pytest.raises(DatasetUnavailable, match="not a folder"):
        load_dataset("boston")
    with pytest.raises(ValueError, match="abalone, boston"):
        load_dataset("iris")


@pytest.mark.parametrize("change", ["a value", "the order"])
def test_an_altered_copy_is_refused_by_its_checksum(change, tmp_path, monkeypatch):
    table = CATALOGUE["boston"].wheel[1]()
    monkeypatch.setenv("SRFSTUDY_DATA", str(tmp_path))
    table.to_csv(tmp_path / "housing.data", sep=" ", header=False, index=False)
    assert load_dataset("boston").source == "housing.data in SRFSTUDY_DATA"
    if change == "a value":
        table.loc[100, "rm"] += 0.001
    else:
        table = table[::-1]
    table.to_csv(tmp_path / "housing.data", sep=" ", header=False, index=False)
    with pytest.raises(DatasetUnavailable, match=r"housing\.data is refused: its checksum"):
        load_dataset("boston")


def test_a_download_with_other_values_is_refused_and_not_cached(hub, cache, monkeypatch):
    monkeypatch.setitem(CATALOGUE, "wine", replace(CATALOGUE["wine"], checksum="0123"))
    with pytest.raises(DatasetUnavailable, match=r"its checksum is .*, not 0123"):
        load_dataset("wine")
    assert not cache.exists()
