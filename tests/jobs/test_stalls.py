import ctypes
import os
import threading
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest

from earmark import EarmarkError, Settings
from earmark.demo import write_wav
from earmark.ingest import capture as capturing
from earmark.ingest import containers, stamps
from earmark.ingest.capture import capture, crashed, identify
from earmark.ingest.decode import Decoder
from earmark.ingest.items import Item
from earmark.ingest.stamps import patient_stamp_of
from earmark.ingest.watchdog import WATCHDOG
from earmark.jobs.cluster import Cluster
from earmark.store.files import Files
from earmark.times import Crop
from tests.helpers import answering, encode, tone

SETTINGS = Settings(stall_s=1, allowed_hosts=["127.0.0.1"])


def outcomes(work, batches):
    with Cluster(SETTINGS) as cluster:
        done = list(cluster.map(work, batches, crashed))
    pairs = (pair for batch, results in done for pair in zip(batch, results, strict=True))
    return {item.id: getattr(result, "kind", "ok") for item, result in pairs}


def test_slow_hashing_demuxing_and_downloading_are_no_stall(ray_running, tmp_path):
    """Each takes about twice the stall time, and the worker must not have been replaced."""

    def slowly(function, *arguments):
        time.sleep(0.1)
        return function(*arguments)

    def work(items):
        with (tmp_path / "starts").open("a") as log:
            log.write("x")
        read, progress = containers._MediaFile.read, WATCHDOG.progress
        if items[0].id == "hash":
            with (
                patch.object(capturing, "HASH_BLOCK_BYTES", 32_000),
                patch.object(WATCHDOG, "progress", partial(slowly, progress)),
            ):
                return identify(SETTINGS, items)
        with patch.object(containers._MediaFile, "read", lambda *arguments: slowly(read, *arguments)):
            return capture(Files.in_folder(tmp_path), SETTINGS, items)

    wav = write_wav(tmp_path / "a.wav", tone(20))
    mka = encode(tmp_path / "a.mka", tone(9.9, rate=32_000), "pcm_s16le", 32_000)
    short = write_wav(tmp_path / "b.wav", tone(0.1)).read_bytes()
    with answering(lambda request: (time.sleep(1.2), request.reply(short))) as (address, _):
        items = [Item("hash", str(wav)), Item("late", str(mka), Crop(9.5, None)), Item("url", f"{address}/a.wav")]
        assert outcomes(work, [[item] for item in items]) == {"hash": "ok", "late": "ok", "url": "ok"}
    assert (tmp_path / "starts").read_text() == "xxx"


def test_a_crashing_and_a_hanging_input_are_exactly_two_failures(ray_running, tmp_path):
    def work(items):
        blocks = Decoder.blocks

        def faulty(decoder):
            if decoder.path.stem == "crashes":
                os._exit(1)
            if decoder.path.stem == "hangs":
                ctypes.PyDLL(None).sleep(600)  # holds the GIL
            return blocks(decoder)

        with patch.object(Decoder, "blocks", faulty):
            return capture(Files.in_folder(tmp_path), SETTINGS, items)

    items = [Item(name, str(write_wav(tmp_path / f"{name}.wav", tone(1)))) for name in ("a", "hangs", "crashes", "b")]
    assert outcomes(work, [items]) == {"a": "ok", "hangs": "crashed", "crashes": "crashed", "b": "ok"}


def test_the_watchdog_is_not_armed_outside_a_worker(ray_running):
    with patch("faulthandler.dump_traceback_later") as arm:
        assert identify(SETTINGS, [Item.of("/no/such.wav")])[0].kind == "missing"
    arm.assert_not_called()


def test_a_mount_that_does_not_answer_the_driver_stops_the_job(tmp_path, monkeypatch):
    revived = threading.Event()

    class Dead(type(Path())):
        def stat(self):
            revived.wait()
            raise OSError

    with monkeypatch.context() as impatient, pytest.raises(EarmarkError, match="Check the mount"):
        impatient.setattr(stamps, "PATIENCE_S", 0.05)
        patient_stamp_of(Dead("a.wav"))
    revived.set()
    assert patient_stamp_of(write_wav(tmp_path / "a.wav", tone(1))).startswith("32044 ")
