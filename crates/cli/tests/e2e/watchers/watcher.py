"""Uses the Docker socket as watchers do, and checks what it gets. It runs in a sandbox's service."""

import http.client
import json
import socket
import sys
import time
from typing import Any
from urllib.parse import quote

SOCKET = "/var/run/docker.sock"
IMAGE = "berth-example/python"


def connect() -> socket.socket:
    stream = socket.socket(socket.AF_UNIX)
    stream.settimeout(60)
    # A filter that is being restarted may not listen yet.
    for _ in range(300):
        if stream.connect_ex(SOCKET) == 0:
            break
        time.sleep(0.1)
    return stream


def client() -> http.client.HTTPConnection:
    """A client that fails if its one connection is not kept alive."""
    connection = http.client.HTTPConnection("docker")
    connection.auto_open = 0
    connection.sock = connect()
    return connection


ENGINE = client()


def call(method: str, path: str, body: object = None, status: int | None = None) -> Any:
    # An iterator is sent in chunks.
    chunks = None if body is None else iter([json.dumps(body).encode()])
    ENGINE.request(method, f"/v1.41{path}", chunks, {"Content-Type": "application/json"})
    response = ENGINE.getresponse()
    text = response.read()
    assert response.status == status if status else response.status < 300, (path, text)
    return json.loads(text) if text.strip() else None


def listed(**filters: list[str]) -> list[Any]:
    return call("GET", f"/containers/json?filters={quote(json.dumps(filters))}")


def run(container: str, command: list[str], text: bytes = b"") -> bytes:
    """Runs a command over an upgraded connection, with `text` as its input."""
    spec = {"Cmd": command, "AttachStdin": True, "AttachStdout": True}
    exec_id = call("POST", f"/containers/{container}/exec", spec)["Id"]
    stream = connect()
    stream.sendall(
        f"POST /exec/{exec_id}/start HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\n"
        "Upgrade: tcp\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}".encode()
    )
    reader = stream.makefile("rb")
    assert b" 101 " in reader.readline()
    while reader.readline().strip():
        pass
    stream.sendall(text)
    stream.shutdown(socket.SHUT_WR)
    return reader.read()[8:]


def sees(foreign: str, foreign_network: str, foreign_volume: str) -> None:
    services = {each["Labels"]["com.docker.compose.service"] for each in listed()}
    assert services == {"watcher", "web"}, services

    [web] = listed(label=["traefik.enable=true"])
    inspected = call("GET", f"/containers/{web['Id'][:8]}/json")
    for labels in web["Labels"], inspected["Config"]["Labels"]:
        added = ("com.docker.", "io.buildah.", "berth")
        written = {k: v for k, v in labels.items() if not k.startswith(added)}
        assert written == {
            "traefik.enable": "true",
            "traefik.docker.network": foreign_network,
            "team": "$shop from-dotenv",
        }, labels
    assert list(inspected["NetworkSettings"]["Networks"]) == [foreign_network], inspected

    for reference in foreign, foreign[:12]:
        call("GET", f"/containers/{reference}/json", status=404)
        call("POST", f"/containers/{reference}/stop", status=404)
        call("DELETE", f"/containers/{reference}?force=1", status=404)
        call("POST", f"/containers/{reference}/exec", {"Cmd": ["true"]}, status=404)
        joins = {"Image": IMAGE, "HostConfig": {"NetworkMode": f"container:{reference}"}}
        call("POST", "/containers/create", joins, status=404)
    networks = {each["Name"] for each in call("GET", "/networks")}
    assert networks <= {"bridge", "host", "none", "jobs", foreign_network}, networks
    assert foreign_volume not in {each["Name"] for each in call("GET", "/volumes")["Volumes"]}
    assert run(web["Id"], ["cat"], b"there and back") == b"there and back"


def makes(foreign: str, volume: str) -> None:
    events = client()
    events.request("GET", "/events?since=1")
    stream = events.getresponse()

    call("POST", "/networks/create", {"Name": "jobs"})
    binds = ["cache:/cache", f"{volume}:/rows", f"{SOCKET}:{SOCKET}"]
    host = {"NetworkMode": "jobs", "Init": True, "UsernsMode": "host", "Binds": binds}
    spec = {"Image": IMAGE, "Cmd": ["sleep", "600"], "Labels": {"job": "1"}, "HostConfig": host}
    job = call("POST", "/containers/create?name=job", spec)["Id"]
    is_podman = "Podman" in json.dumps(call("GET", "/version"))
    call("POST", "/containers/create?name=job", spec, status=500 if is_podman else 409)
    call("POST", "/containers/job/start")
    assert [each["Names"] for each in listed(label=["job"], name=["^/job$"])] == [["/job"]]
    assert call("GET", "/volumes/cache")["Name"] == "cache"

    # What it starts answers to its name, and gets the filtered socket too.
    ask = f"""import socket
socket.gethostbyname('job')
stream = socket.socket(socket.AF_UNIX)
stream.connect('{SOCKET}')
stream.sendall(b'GET /containers/{foreign}/json HTTP/1.0\\r\\n\\r\\n')
print(stream.recv(12).decode())"""
    assert run("job", ["python", "-c", ask]) == b"HTTP/1.1 404\n"

    own = {each["Id"] for each in listed()}
    while True:
        event = json.loads(stream.readline())
        assert event["Type"] != "container" or event["Actor"]["ID"] in own, event
        if (event["Action"], event["Actor"]["ID"]) == ("start", job):
            assert event["Actor"]["Attributes"]["job"] == "1", event
            break


def retags(built: str) -> None:
    """Gives the name of an image that the project builds to other images."""
    committed = call("POST", f"/commit?container=job&repo={built}")["Id"]
    assert call("GET", f"/images/{built}/json")["Id"].endswith(committed)
    call("DELETE", f"/images/{built}")
    call("POST", f"/images/{IMAGE}/tag?repo={built}&tag=latest")
    assert call("GET", f"/images/{built}/json")["Id"] == call("GET", f"/images/{IMAGE}/json")["Id"]


def prunes() -> None:
    """Prunes what it has just made, and finds nothing of berth's own."""
    call("POST", "/containers/job/start")
    names = [each["Names"][0] for each in call("GET", "/containers/json?all=1")]
    names += [each["Name"] for each in call("GET", "/volumes")["Volumes"]]
    assert not [name for name in names if "keeper" in name or "undo" in name], names

    spare = call("POST", "/containers/create", {"Image": IMAGE, "Cmd": ["true"]})["Id"]
    call("POST", "/volumes/create", {"Name": "spare"})
    assert call("POST", "/containers/prune")["ContainersDeleted"] == [spare]
    assert call("POST", "/volumes/prune")["VolumesDeleted"] == ["spare"]


CHECKS = {"sees": sees, "makes": makes, "retags": retags, "prunes": prunes}
CHECKS[sys.argv[1]](*sys.argv[2:])
