import re
import subprocess
import sys
import time
from contextlib import contextmanager

import requests

from earmark import Earmark


class Server:
    def __init__(self, earmark, url, process):
        self.earmark, self.url, self.process = earmark, url, process
        self.tokens = {role: earmark.add_token(role, role) for role in ("reader", "reviewer", "admin")}

    def __call__(self, method, path, role="admin", file=None, **options):
        headers = {"Authorization": f"Bearer {self.tokens.get(role, role)}"} if role else {}
        files = file and {"file": file if isinstance(file, tuple) else (file.name, file.read_bytes())}
        return requests.request(method, self.url + path, headers=headers, files=files, timeout=120, **options)

    def json(self, *arguments, **options):
        answer = self(*arguments, **options)
        assert answer.ok, answer.text
        return answer.json()


@contextmanager
def served(home):
    """Runs `earmark serve`, which must end cleanly and log no fault."""
    log = home / "server.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", "earmark", "--home", home, "serve", "--port", "0"], stderr=file
        )
    try:
        url = eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()))[0]
        assert requests.get(f"{url}/healthz", timeout=120).json() == {"status": "ok"}
        yield Server(Earmark(home), url, process)
    finally:
        process.terminate()
        status = process.wait(60)
        print(log.read_text())
    assert status == 0
    assert not re.search(" ERROR |Warning|Traceback", log.read_text())


def eventually(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result
