import pytest
from playwright.sync_api import expect

from earmark.demo import write_wav
from earmark.serving.archive import with_id
from earmark.store import models
from earmark.store.home import Home
from tests.helpers import MARKUP, sound
from tests.web.browsing import sign_in
from tests.web.serving import eventually, served


def test_an_event_is_played_and_rejected_by_keyboard_and_the_next_run_learns_it(page, moderated):
    with served(moderated.home) as server:
        sign_in(page, server)
        page.locator("button.item", has_text="0.wav").click()
        expect(page.locator(".marked")).to_contain_text("0:07.9–0:11.1")  # noqa: RUF001
        expect(page.locator('.stage [part~="marked"]')).to_be_visible()
        eventually(lambda: page.evaluate("played.length && played.at(-1).media.currentTime > played.at(-1).from + 0.3"))
        start_s, volume = page.evaluate("[played.at(-1).from, played.at(-1).media.volume]")
        assert start_s == pytest.approx(7.9 - 2, abs=0.05)  # the clip starts at 2 s
        peak = max(abs(sound("siren", 3, 2)).max(), abs(sound("engine", 3, 1)).max())
        assert volume * peak == pytest.approx(10 ** (-12 / 20), rel=0.01)
        assert page.locator(".stage canvas").count() >= 3  # the waveform, its played part and the spectrogram
        expect(page.locator(".heading .name")).to_have_text(MARKUP)
        expect(page.locator(".hits li")).to_have_count(5)
        assert page.evaluate("window.broken") is None

        for key, text in (("c", "Confirmed"), ("z", "Undone"), ("r", "Rejected")):
            page.keyboard.press(key)
            expect(page.locator("#toast")).to_contain_text(text)
            expect(page.locator("button.item")).to_have_count(3 if key == "z" else 2)
    report = moderated.run()
    [label] = [each for each in moderated.labels() if each.id == "late"]
    assert (label.label, label.present, label.origin) == ("siren", False, "verdict by reviewer")
    assert (label.start_s, label.end_s) == pytest.approx((8, 11), abs=0.2)
    with Home(moderated.home).reading() as db:
        assert with_id(db, "late").content_id in models.training_contents(db, report.recogniser)
    assert moderated.blocks() == []


def test_a_wrong_token_is_refused_and_a_revoked_one_signs_out(page, server):
    sign_in(page, server, "guess")
    expect(page.get_by_role("alert")).to_have_text("The token is unknown or revoked.")
    sign_in(page, server, server.earmark.add_token("brief"))
    expect(page.get_by_text("Listening needs the role of a reviewer")).to_be_visible()
    expect(page.get_by_role("button", name="Confirm")).to_have_count(0)
    server.earmark.revoke_token("brief")
    page.get_by_role("link", name="Status").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_loading_failing_and_being_empty_are_shown(page, server):
    held = []
    page.route("**/v1/status*", lambda route: held.append(route), times=1)
    sign_in(page, server, view="#status")
    expect(page.locator(".loading")).to_be_visible()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("Nothing is blocked")).to_be_visible()
    expect(page.get_by_role("row", name="knocking")).to_be_visible()
    page.get_by_role("link", name="Queue").click()
    expect(page.get_by_role("button", name="Confirm")).to_be_visible()
    page.get_by_label("Which items").select_option("shadow")
    expect(page.get_by_text("There are no such items")).to_be_visible()
    assert not any(item.leased_by for item in server.earmark.queue())


def test_a_clip_is_labelled_by_typing(page, server):
    sign_in(page, server, view="#labelling")
    expect(page.get_by_role("button", name="Relabel")).to_be_visible()
    expect(page.locator("button.item[aria-current=true]")).to_have_count(1)
    page.once("dialog", lambda dialog: dialog.accept() if "new class" in dialog.message else dialog.dismiss())
    page.keyboard.press("l")
    page.get_by_label("What do you hear?").press_sequentially("car horn\n")
    expect(page.locator("#toast")).to_contain_text("Labelled")
    [item] = server.earmark.queue("labelling", state="decided")
    assert [each.label for each in item.verdict.labels if each.present] == ["car horn"]


def test_a_dropped_file_finds_uploads_that_teach_a_class(page, server, tmp_path):
    sign_in(page, server, view="#search")
    data = list(write_wav(tmp_path / "a.wav", sound("knocks", 2, 6)).read_bytes())
    script = (
        "(data) => { const x = new DataTransfer(); x.items.add(new File([new Uint8Array(data)], 'a.wav')); return x }"
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, data)})
    expect(page.locator(".card", has_text="The same recording")).to_contain_text("2.wav")
    page.get_by_role("button", name="Play knocks").first.click()
    eventually(lambda: page.evaluate("played.length && played[0].media.currentTime > 0"))
    for button in [
        *page.get_by_role("button", name="Yes").all()[:3],
        page.get_by_role("button", name="No", exact=True).last,
    ]:
        button.click()
    page.get_by_label("Class").fill(MARKUP)
    page.get_by_role("button", name="Save 4 labels").click()
    expect(page.locator("#toast")).to_contain_text(MARKUP)
    assert sorted(each.present for each in server.earmark.labels() if each.label == MARKUP) == [False, True, True, True]
    eventually(lambda: MARKUP in server.earmark.status().classes)
    assert page.evaluate("window.broken") is None


def test_a_long_event_is_heard_in_parts_and_a_deleted_upload_leaves_the_screen(page, server, tmp_path):
    server.json("POST", "/v1/uploads", file=write_wav(tmp_path / "a.wav", sound("siren", 70)), data={"id": "long"})
    sign_in(page, server)
    page.locator("button.item", has_text="long").click()
    expect(page.locator(".marked")).to_contain_text("0:50.0 of 1:10.0")
    page.keyboard.press(".")
    expect(page.locator(".marked")).to_contain_text("Marked: 0:50.0")
    server.json("DELETE", "/v1/uploads/long")
    expect(page.locator("#toast")).to_contain_text("no longer yours")
    expect(page.locator(".heading .name")).to_have_text(MARKUP)
