"""Precision of `search`, the server's time to tag, and its answers while a nightly run commits.

The home is one that has not heard ESC-10's fold 5, as that of `first_run.py`. A copy of it is used.
"""

import argparse
import io
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import requests
from measuring import EARMARK, data_folder

from earmark import Earmark
from earmark.evaluation.splits import classes_of
from earmark.ingest.sources import read_labelled

CLIENTS, LOAD_S = 16, 60


def precision_at_10(earmark: Earmark) -> None:
    items = read_labelled(data_folder() / "esc10" / "clips.csv").items
    label = {item.source: classes_of(item) for item in items}
    held_out = [item for item in items if item.fold == "5"]
    right = [label.get(hit.source) == label[item.source] for item in held_out for hit in earmark.search(item.source)]
    print(
        f"search: precision at 10 is {np.mean(right):.3f}, for {len(held_out)} clips among {earmark.status().indexed}"
    )


@contextmanager
def served(home: Path) -> Iterator[str]:
    """Gives the server's address, once it has warmed up."""
    command = [*EARMARK, "--home", home, "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            requests.get(f"{url}/healthz")
            time.sleep(3)
            yield url
        finally:
            server.terminate()
            print(server.stderr.read(), end="", file=sys.stderr)


def session(token: str) -> requests.Session:
    client = requests.Session()
    client.headers["Authorization"] = f"Bearer {token}"
    return client


def latency(url: str, token: str, clips: list[Path]) -> None:
    client, by_suffix = session(token), {}
    for path in clips:
        files, began = {"file": (path.name, io.BytesIO(path.read_bytes()))}, time.perf_counter()
        client.post(f"{url}/v1/tag", files=files).raise_for_status()
        by_suffix.setdefault(path.suffix, []).append(1000 * (time.perf_counter() - began))
    for name, times in [*by_suffix.items(), ("all", sum(by_suffix.values(), []))]:  # noqa: RUF017
        median, high = np.percentile(times, [50, 95])
        print(f"tag, {len(times)} ten-second clips ({name}): median {median:.0f} ms, 95th percentile {high:.0f} ms")


def under_load(earmark: Earmark, url: str, clips: list[Path]) -> None:
    statuses, verdicts, turns = Counter(), [], itertools.count()
    tokens = [earmark.add_token(f"client {number}", "admin") for number in range(CLIENTS)]
    command = [*EARMARK, "--home", earmark.home, "run", data_folder() / "urbansound" / "clips.csv"]
    night, deadline = subprocess.Popen(command, stdout=subprocess.DEVNULL), time.monotonic() + LOAD_S

    def client(token: str) -> None:
        own = session(token)

        def call(method: str, path: str, **options: object) -> dict | None:
            statuses[(answer := own.request(method, f"{url}/v1/{path}", **options)).status_code] += 1
            return answer.json() if answer.ok else print(method, path, answer.text)

        while time.monotonic() < deadline or night.poll() is None:
            path = clips[(turn := next(turns)) % len(clips)]
            files = {"file": (path.name, path.read_bytes())}
            call("POST", ("tag", "search", "matches")[turn % 3], files=files)
            if upload := call("POST", "uploads", files=files, data={"id": f"posted {turn}"}):
                call("GET", "search", params={"id": upload["id"]}) if upload["status"] == "ok" else None
            call("GET", "queue")
            if item := call("POST", "leases"):
                decision = "confirm" if turn % 10 == 0 and item["kind"] != "audit" else "reject"
                if call("POST", f"queue/{item['id']}/verdicts", json={"decision": decision}):
                    verdicts.append((item["id"], decision))

    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(client, tokens))
    kept = {(item.id, item.verdict.decision) for item in earmark.queue(state="decided")}
    [run] = [run for run in earmark.runs() if run.command == "run"][-1:]
    print(
        f"load: {CLIENTS} clients for {time.monotonic() - deadline + LOAD_S:.0f} s; answers by status {dict(statuses)}"
    )
    print(f"verdicts: {len(verdicts)} given, {len(kept & set(verdicts))} kept")
    print(f"the run: exit status {night.returncode}, ingested {run.report.ingested}, flagged {run.report.flagged}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--no-load", action="store_true")
    args = parser.parse_args()
    clips = [Path(item.source) for item in read_labelled(data_folder() / "audioset" / "clips.csv").items]
    with tempfile.TemporaryDirectory() as scratch:
        home = shutil.copytree(args.home, Path(scratch, "home"))
        precision_at_10(Earmark(home))
        # The model is pinned, so that the night commits uploads all the time and does not spend it training.
        rules = [f'[[rules]]\ntag = "{name}"\nthreshold = 0.5' for name in Earmark(home).status().classes]
        (home / "earmark.toml").write_text("\n".join(rules))
        earmark = Earmark(home)
        earmark.roll_back(earmark.status().model)
        earmark.rescore()
        with served(home) as url:
            latency(url, earmark.add_token("timer"), clips)
            if not args.no_load:
                under_load(earmark, url, clips)


if __name__ == "__main__":
    main()
