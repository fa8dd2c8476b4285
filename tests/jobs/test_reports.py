import json

from earmark.demo import write_wav
from tests.helpers import earmark_command, sound


def test_a_run_is_reported_with_its_failures_times_and_tag_rates(trained, tmp_path):
    for number in range(20):
        write_wav(tmp_path / "night" / f"{number}.wav", sound("engine", seed=number))
    (tmp_path / "night" / "broken.mp4").write_text("no")
    report = trained.run(tmp_path / "night")
    engine, siren = report.tag_rates["engine"], report.tag_rates["siren"]
    assert (report.failures, list(report.seconds)) == ({"undecodable": 1}, ["ingest", "index"])
    assert (engine.rate > 0.8, 0.1 < engine.usual <= 0.2, engine.is_unusual) == (True, True, True)
    assert (siren.rate, siren.is_unusual) == (0, False)  # four were to be expected

    assert [(run.command, run.outcome) for run in trained.runs()] == [("run", "done")] * 2
    assert trained.runs(1)[0].report == report
    shown = earmark_command("--home", trained.home, "runs").stdout
    assert "have the tag engine, against" in shown and "1 undecodable" in shown
    assert json.loads(earmark_command("--home", trained.home, "runs", "-n", 1, "--json").stdout)["outcome"] == "done"
