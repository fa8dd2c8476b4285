import subprocess
import sys
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import av
import numpy as np

from earmark import Earmark
from earmark.demo import generate, write_wav
from earmark.records import Utterance
from earmark.serving.archive import with_id
from earmark.serving.synthetic import foreign_sound
from earmark.store import models, transcripts

RATE = 16_000
QUICK_SETTINGS = """backbone = "none"
allowed_hosts = ["127.0.0.1"]

[teacher]
width = 16
steps = 60

[student]
steps = 60
"""
RULES = """
[[rules]]
tag = "siren"
severity = "high"

[[rules]]
name = "knocking"
tag = "Knocks"
severity = "low"

[queue]
audit_share = 0

[server]
workers = 1
"""
MARKUP = "<img src=x onerror=window.broken=1>"


def add_settings(home, text, instead_of=None):
    """Gives the home, opened anew."""
    before = (home / "earmark.toml").read_text()
    assert instead_of is None or instead_of in before
    (home / "earmark.toml").write_text(before.replace(instead_of, text) if instead_of else f"{before}\n{text}")
    return Earmark(home)


def add_transcript(home, upload_id, text, start_s=0.0):
    """Without a speech model."""
    model = models.write(home.files, "transcriber", {}, {"name": "none"}, None)
    with home.writing() as db:
        said = {with_id(db, upload_id).content_id: [Utterance(start_s, start_s + 1, text, "en")]}
        models.add(db, model)
        transcripts.commit(db, model.id, transcripts.write(home.files, said), said)


def write_uploads(folder):
    """Gives their list. In "late", a siren is heard from 8 to 11 s."""
    sounds = {
        "late": np.concatenate([pause(2), sound("engine", 3, 1), pause(3), sound("siren", 3, 2), pause(2)]),
        "=siren": sound("siren", 2, 3),
        "knocks": sound("knocks", 2, 6),
        "engine": sound("engine", 2, 5),
    }
    rows = ["id,path,title,chaîne"]
    for number, (name, samples) in enumerate(sounds.items()):
        rows.append(f"{name},{write_wav(folder / f'{number}.wav', samples)},{MARKUP},{'news' if number % 2 else 'été'}")
    (folder / "uploads.csv").write_text("\n".join(rows), "utf-8")
    return folder / "uploads.csv"


def recording(seconds, seed):
    """A sound of no class, with no two seconds alike."""
    rng = np.random.default_rng([seed, 7])
    return np.concatenate([foreign_sound(RATE, rng) / 65_536 for _ in range(seconds)])


def degraded(path, samples, seed=0):
    """At another volume, with noise 15 dB down, as Opus at 32 kbit/s."""
    noisy = 0.4 * (samples + np.random.default_rng(seed).normal(0, samples.std() * 10 ** (-15 / 20), len(samples)))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libopus", rate=RATE, layout="mono", bit_rate=32_000)
        container.mux([*stream.encode(audio_frame(noisy[None], RATE, "mono")), *stream.encode(None)])
    return path


def sound(kind, seconds=2.0, seed=100):
    return generate(kind, seconds, np.random.default_rng(seed))


def tone(seconds, hz=440, level=0.5, rate=RATE):
    return level * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


def pause(seconds, rate=RATE):
    return np.zeros(round(seconds * rate))


def encode(path, samples, codec, rate=RATE, *, layout=None, parts=None, video_s=0, options=None):
    """Writes (channel, time) with a real codec. `parts` is (seconds, samples) pairs, for timestamps with gaps."""
    parts = [(start_s, np.atleast_2d(part)) for start_s, part in parts or [(0, samples)]]
    layout = layout or {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[len(parts[0][1])]
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if video_s:
            video = container.add_stream("mpeg4", rate=1, width=32, height=32)
            for second in range(video_s):
                picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
                picture.pts = second
                container.mux(video.encode(picture))
            container.mux(video.encode(None))
        for start_s, part in parts:
            container.mux(stream.encode(audio_frame(part, rate, layout, start_s)))
        container.mux(stream.encode(None))
    return path


def audio_frame(channels, rate, layout, start_s=0):
    packed = np.ascontiguousarray(channels.T, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=layout)
    frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start_s * rate)
    return frame


def onset_s(samples):
    return np.flatnonzero(np.abs(samples) > 0.5 * np.abs(samples).max())[0] / RATE


def best(record):
    return max(record.scores, key=record.scores.get)


def earmark_command(*arguments, **options):
    command = [sys.executable, "-m", "earmark", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@contextmanager
def serving(folder, host="127.0.0.1", redirect_to=None):
    """Gives the address of a loopback server for a folder, and the list of paths that it was asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            asked.append(self.path)
            if not redirect_to:
                return super().send_head()
            self.send_response(302)
            self.send_header("Location", redirect_to)
            return self.end_headers()

        def guess_type(self, path):
            return "audio/webm"

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer((host, 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://{host}:{server.server_port}", asked
        server.shutdown()


@contextmanager
def answering(answer, host="127.0.0.1", port=0, tls=None):
    """As `serving`, for a server that calls `answer(request)`."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            with suppress(OSError):
                answer(self)

        do_CONNECT = do_HEAD = do_POST = do_GET

        def reply(self, body=b"", status=200, **headers):
            """A body that is not bytes is an iterable of them, sent without a length."""
            self.send_response(status)
            length = {"Content_Length": len(body)} if isinstance(body, bytes) else {}
            for name, value in ({"Content_Type": "audio/webm"} | length | headers).items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            for part in [body] if isinstance(body, bytes) else body:
                self.wfile.write(part)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer((host, port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{host}:{server.server_port}", asked
        finally:
            server.shutdown()
