import os

from tests.helpers import answering, earmark_command


def test_a_mirror_is_reached_however_long_the_hubs_timeouts_are(tmp_path):
    (tmp_path / "earmark.toml").write_text('backbone = "none"\nstudent.voices = "owner/voices/a.onnx"')
    timeouts = dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), "1500000000")
    with answering(lambda request: request.reply(status=404)) as (address, asked):
        env = os.environ | timeouts | {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0", "HF_HOME": str(tmp_path / "hub")}
        fetched = earmark_command("--home", tmp_path, "fetch", env=env)
    assert "/owner/voices/resolve/main/a.onnx.json" in asked
    assert "could not be downloaded" in fetched.stderr and "Traceback" not in fetched.stderr
