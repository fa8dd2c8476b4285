"""Puts the review page's one JavaScript dependency into the package when it is built, so the page needs no network."""

import base64
import hashlib
import io
import json
import os
import tarfile
from pathlib import Path
from urllib.request import urlopen

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE, VERSION = "wavesurfer.js", "8.1.7"
SHA512 = "MFALSYlC5GmsJNxshkHZwHU1v7qnzRuxzLFNwvCc1FCT33naHGxHTL7QjlDuY5a0jdsqwqqyIsw9+9BIwPMuLA=="  # npm's "integrity"
PLUGINS = ("regions", "spectrogram", "timeline")
FILES = ("LICENSE", "dist/wavesurfer.esm.js", *(f"dist/plugins/{name}.esm.js" for name in PLUGINS))


class FetchWavesurfer(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        folder = Path(self.root, "src/earmark/web/page/wavesurfer")
        stamp, wanted = folder / "version.json", json.dumps({"version": VERSION, "files": FILES})
        if stamp.exists() and stamp.read_text() == wanted:
            return
        registry = os.environ.get("NPM_CONFIG_REGISTRY", "https://registry.npmjs.org").rstrip("/")
        url = f"{registry}/{PACKAGE}/-/{PACKAGE}-{VERSION}.tgz"
        try:
            with urlopen(url, timeout=60) as answer:
                data = answer.read()
        except OSError as error:
            raise RuntimeError(f"{url} cannot be fetched ({error}). NPM_CONFIG_REGISTRY can name a mirror.") from None
        if hashlib.sha512(data).digest() != base64.b64decode(SHA512):
            raise RuntimeError(f"{url} does not have the expected hash.")
        folder.mkdir(exist_ok=True)
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for name in FILES:
                (folder / Path(name).name).write_bytes(archive.extractfile(f"package/{name}").read())
        stamp.write_text(wanted)
