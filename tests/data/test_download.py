import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sonoselect import Download, Registry, SonoselectError, fetch
from sonoselect.io.download import download
from sonoselect_plugins.loaders.busbra import BusBra


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/hang-up":
            return
        content = self.server.files.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.files, http.requests = {}, []
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def offer(server, name, content):
    server.files[f"/{name}"] = content
    url = f"http://127.0.0.1:{server.server_port}/{name}"
    return Download(url, name, hashlib.sha256(content).hexdigest())


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def contents(folder):
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}


def test_files_are_fetched_once_and_unpacked(server, tmp_path):
    archive = zipped({"set/a.txt": "a", "set/in/b.txt": "b"})
    files = [offer(server, "set.zip", archive), offer(server, "table.csv", b"x,y")]
    download(files, folder := tmp_path / "new")
    (folder / "set/a.txt").unlink()
    download(files, folder)
    assert contents(folder) == {"set.zip", "table.csv", "set/a.txt", "set/in/b.txt"}
    assert (folder / "set/a.txt").read_text() == "a"
    assert server.requests == ["/set.zip", "/table.csv"]


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    file = offer(server, "table.csv", b"x,y")
    server.files["/table.csv"] = b"<html>Sign in</html>"
    with pytest.raises(SonoselectError, match="checksum"):
        download([file], tmp_path)
    assert not contents(tmp_path)


@pytest.mark.parametrize(("name", "cause"), [("gone", "404"), ("hang-up", "connection")])
def test_a_failure_says_how_to_do_it_by_hand(server, tmp_path, name, cause):
    with pytest.raises(SonoselectError, match=f"{cause}.*from a browser"):
        download([offer(server, name, b"")], tmp_path)
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", ["set.zip", "a.txt"])
def test_the_users_file_is_never_overwritten(server, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SonoselectError, match=f"{name}.*another folder"):
        download([offer(server, "set.zip", zipped({"b.txt": "b", "a.txt": "a"}))], tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    assert "b.txt" not in contents(tmp_path)


def test_an_archive_stays_inside_the_folder(server, tmp_path):
    with pytest.raises(SonoselectError, match="outside"):
        download([offer(server, "set.zip", zipped({"../a.txt": "a"}))], tmp_path / "new")
    assert contents(tmp_path) == {"new/set.zip"}


def test_a_set_is_fetched_by_its_loaders_name(server):
    class Mirror(BusBra):
        name = "mirror"
        downloads = (offer(server, "set.zip", zipped({"BUSBRA/bus_data.csv": "ID"})),)

    (registry := Registry()).register(Mirror)
    folder, credit = fetch("mirror", registry=registry)
    assert (contents(folder), credit) == ({"set.zip", "BUSBRA/bus_data.csv"}, BusBra.credit)
    with pytest.raises(SonoselectError, match='Did you mean "mirror"'):
        fetch("miror", registry=registry)
