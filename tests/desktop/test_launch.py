"""Starting and ending the app. A small server of our own stands in for it."""

import json
import socket
import subprocess
import sys
import uuid

import pytest

from assistant import connect
from stand_in import wait_until

# As the real one does, it takes no options if that variable is set, and runs only once.
PROGRAM = f"""#!{sys.executable}
import fcntl, http.server, os, sys, time
if "ELECTRON_RUN_AS_NODE" in os.environ:
    sys.exit("bad option")
lock = open(__file__)
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
print("started", flush=True)
class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n[]")
if len(sys.argv) < 2:
    time.sleep(600)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1].split("=")[1])), Pages).serve_forever()
"""


def write_program(path):
    path.write_text(PROGRAM)
    path.chmod(0o755)
    return path


@pytest.fixture
def program(app):
    # No other process on the machine has this name.
    path = write_program(app.folder / f"tv{uuid.uuid4().hex[:8]}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    app.environment |= {
        "PINEFORGE_DESKTOP_APP": str(path),
        "PINEFORGE_DESKTOP_PORT": str(port),
        "ELECTRON_RUN_AS_NODE": "1",
    }
    yield path
    subprocess.run(["pkill", "-f", str(path)], check=False)


def start_by_hand(path):
    process = subprocess.Popen([path], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"started\n"
    return process


def test_the_app_is_started_once_and_ended(app, program):
    with connect(app) as tools:
        tools.error("tv_close", "desktop_not_ours")
        started = tools.call("tv_launch")
        assert (started["binary"], started["already_running"]) == (str(program), False)
        assert tools.call("tv_launch")["already_running"]
        assert tools.call("tv_close")["pid"] == started["pid"]
        hint = tools.error("quote_get", "desktop_unreachable")
        assert f'env -u ELECTRON_RUN_AS_NODE "{program}" --remote-debugging-port=' in hint and "Windows Store" in hint


def test_an_app_that_the_user_started_is_ended_only_on_request(app, program):
    users, namesake = start_by_hand(program), start_by_hand(write_program(program.with_name(f"{program.name}-log")))
    with connect(app, timeout_ms=2000) as tools:
        assert "must quit first" in tools.error("tv_launch", "desktop_no_effect")
        tools.error("tv_close", "desktop_not_ours")
        assert users.poll() is None
    launch = app.start("chart", "--desktop", "tv_launch", "--kill-existing", "--allow", "loss")
    wait_until(lambda: users.poll() is not None)
    assert not json.loads(launch.communicate()[0])["already_running"] and namesake.poll() is None
    assert app.error("tv_close", "--allow", "loss")["error"] == "desktop_not_ours"


def test_an_app_that_is_not_installed_is_named(app, program):
    program.unlink()
    assert str(program) in app.error("tv_launch")["message"]
