import json

from tests.helpers import earmark_command


def test_the_queue_is_worked_from_the_command_line(moderated, moderated_home):
    def command(*arguments, status=0):
        result = earmark_command("--home", moderated.home, *arguments)
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    [item] = [x for x in map(json.loads, command("queue", "--json").splitlines()) if x["upload_id"] == "late"]
    assert "In all: 3 open." in command("queue")
    assert "siren 0:08.0-0:09.0" in command("queue", "decide", item["id"], "confirm", "--start", 8, "--end", 9)
    assert "An appeal reopens it" in command("queue", "decide", item["id"], "reject", "--as", "b", status=1)
    assert "100% of 1" in command("queue", "rules")
    assert "only --block keeps a fingerprint: late" in command("delete", "late")
    assert "late: deleted" in command("queue", "history", "late")
    [match] = map(json.loads, command("matches", "--json", moderated_home.parent / "2.wav").splitlines())
    assert (match["id"], match["offset_s"]) == ("knocks", 0)
    assert "like channel=news" in command("search", "--id", "knocks", "--where", "news", status=2)
