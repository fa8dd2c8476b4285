import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from earmark import Earmark
from earmark.demo import write_wav
from earmark.records import Utterance
from earmark.serving.archive import with_id
from earmark.store import models, transcripts
from earmark.store.home import Home
from tests.helpers import MARKUP, add_settings, sound
from tests.web.browsing import sign_in
from tests.web.serving import eventually, served

RULES = """
[[rules]]
name = "scam"
phrase = "gift cards"
severity = "critical"

[[rules]]
name = "workshop"
topic = "repairs"

[[rules]]
topic = "gardening"
"""
LINES = [f"This is line number {number}." for number in range(12)]
LINES[6:8] = ["Pay the fine in gift cards today.", f"{MARKUP} he said."]


def store_transcript(path, upload_id, lines):
    """Each line takes two seconds."""
    home = Home(path)
    model = models.write(home.files, "transcriber", {}, {"name": "x"}, None)
    with home.writing() as db:
        said = [Utterance(2.0 * number, 2.0 * number + 2, text, "en") for number, text in enumerate(lines)]
        by_content = {with_id(db, upload_id).content_id: said}
        models.add(db, model)
        transcripts.commit(db, model.id, transcripts.write(home.files, by_content), by_content)


@pytest.fixture(scope="module")
def topical_home(moderated_home, tmp_path_factory):
    """With two given topics, four discovered ones, and a transcript of the upload "talk"."""
    folder = tmp_path_factory.mktemp("topical")
    earmark = Earmark(shutil.copytree(moderated_home, folder / "home"))
    talk = np.concatenate([sound("birds", 12, 20), sound("engine", 12, 21)])
    rows = ["id,path,topic", f"talk,{write_wav(folder / 'talk.wav', talk)},"]
    for kind, topic in (("engine", "repairs"), ("birds", "nature")):
        rows += [f"{kind}{n},{write_wav(folder / f'{kind}{n}.wav', sound(kind, 2, 30 + n))},{topic}" for n in range(3)]
    (folder / "list.csv").write_text("\n".join(rows))
    earmark.run(folder / "list.csv")
    earmark.discover_topics(4)
    store_transcript(earmark.home, "talk", LINES)
    add_settings(earmark.home, RULES).rescore()
    return earmark.home


@pytest.fixture(scope="module")
def server(topical_home, tmp_path_factory):
    with served(shutil.copytree(topical_home, tmp_path_factory.mktemp("served") / "home")) as running:
        yield running


def listen(page, act):
    """Gives the address of the audio that the action plays."""
    before = page.evaluate("played.length")
    with page.expect_request("**/v1/audio?*") as asked:
        act()
    eventually(lambda: page.evaluate(f"played.length > {before} && played.at(-1).media.currentTime > 0"))
    return asked.value.url


def point(number, topic, cluster=None):
    place = {"x": number % 10 / 9, "y": number // 10 / 9}
    return {"id": f"u{number}", "source": "", **place, "topic": topic, "cluster": cluster, "start_s": 0, "end_s": 1}


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def on_screen(page, mapped):
    box = page.locator(".plane").bounding_box()
    return box["x"] + mapped["x"] * box["width"], box["y"] + mapped["y"] * box["height"]


def test_a_point_is_named_on_hover_and_played_on_a_click_also_when_zoomed(page, server):
    points = server.json("GET", "/v1/map")
    [talk] = [each for each in points if each["id"] == "talk"]
    sign_in(page, server, view="#topics")
    expect(page.locator(".dots .swatch")).to_have_count(len(points))
    x, y = on_screen(page, talk)
    page.mouse.move(x, y)
    expect(page.locator(".tip")).to_contain_text("talk.wav")
    expect(page.locator(".tip")).to_contain_text(talk["topic"])
    page.mouse.wheel(0, -100)
    expect(page.locator(".frame.zoomed")).to_be_visible()
    url = listen(page, lambda: page.mouse.click(*on_screen(page, talk)))
    assert f"id=talk&start_s={talk['start_s']:g}&end_s={talk['end_s']:g}" in url
    expect(page.locator(".point")).to_contain_text("talk.wav")


def test_a_topic_is_highlighted_and_heard_by_keyboard(page, server):
    points = server.json("GET", "/v1/map")
    found = next(each for each in server.earmark.topics() if each.id)
    members = [each["id"] for each in points if each["cluster"] == found.topic]
    sign_in(page, server, view="#topics")
    expect(page.get_by_role("button", name="Topic", exact=True)).to_have_attribute("aria-pressed", "true")
    page.locator("button.topic").get_by_text(found.topic, exact=True).locator("..").press("Enter")
    expect(page.get_by_role("button", name="Discovered cluster")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".dots .chosen .swatch")).to_have_count(len(members))
    assert f"id={members[0]}&" in listen(page, lambda: page.keyboard.press("j"))
    example = page.get_by_label("Examples").get_by_role("button").first
    assert f"id={found.examples[0]}&" in listen(page, lambda: example.press("Enter"))
    page.keyboard.press("Escape")
    expect(page.locator(".dots .dimmed")).to_have_count(0)
    page.get_by_role("button", name="Topic", exact=True).press("Enter")
    expect(page.get_by_label("Legend")).to_contain_text("repairs")


def test_sixty_topics_look_different_and_a_reader_is_told_why_nothing_plays(page, server):
    names = [MARKUP, *(f"topic {number}" for number in range(59)), *[None] * 40]
    held = []
    page.route("**/v1/map*", lambda route: held.append(route))
    sign_in(page, server, "reader", "#topics")
    expect(page.get_by_text("Placing the uploads on the map")).to_be_visible()
    page.locator("button.topic", has_text="discovered").first.click()
    expect(page.get_by_label("Examples")).to_be_visible()
    expect(page.locator(".opened button")).to_have_count(0)
    page.keyboard.press("Escape")
    held[0].fulfill(json=[point(number, name, name) for number, name in enumerate(names)])
    expect(page.get_by_label("Legend").get_by_role("button").last).to_have_text("No topic40")
    expect(page.get_by_label("Colour by")).to_be_hidden()
    looks = page.locator(".legend .swatch").evaluate_all("all => all.map(x => x.className + getComputedStyle(x).color)")
    assert len(set(looks)) == 61

    page.mouse.click(*on_screen(page, point(0, None)))
    expect(page.locator(".point")).to_contain_text(MARKUP)
    expect(page.locator(".point")).to_contain_text("Listening needs the role of a reviewer")
    for key, name in (("ArrowRight", "u1"), ("ArrowDown", "u11"), ("ArrowLeft", "u10")):
        page.keyboard.press(key)
        expect(page.locator(".point b")).to_have_text(name)
    page.keyboard.type("+++")
    x, y = centre(page.locator(".frame"))
    before = centre(page.locator(".ring"))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 60, y - 40)
    page.mouse.up()
    assert centre(page.locator(".ring")) == pytest.approx((before[0] - 60, before[1] - 40), abs=1)
    expect(page.locator(".point b")).to_have_text("u10")
    assert page.evaluate("[played.length, window.broken]") == [0, None]


def test_an_archive_without_topics_says_what_to_do(page, server):
    for path in ("map", "topics"):
        page.route(f"**/v1/{path}*", lambda route: route.fulfill(json=[]))
    sign_in(page, server, view="#topics")
    expect(page.get_by_text("There is nothing to map")).to_be_visible()
    expect(page.get_by_text("earmark topics discover")).to_be_visible()
    page.keyboard.type("jp+0")


def test_words_find_what_was_said_and_what_is_tagged(page, server):
    sign_in(page, server, view="#search")
    words, hits = page.get_by_label("Words"), page.locator(".hits li")
    words.press_sequentially("onerror\n")
    expect(hits).to_have_count(1)
    expect(hits).to_contain_text(MARKUP)
    assert "id=talk&start_s=14&end_s=16" in listen(page, page.get_by_role("button", name="Play talk").click)
    page.get_by_label("Tag", exact=True).select_option("siren")
    expect(page.get_by_text("No upload fits")).to_be_visible()
    words.fill("sirens")
    words.press("Enter")
    expect(hits.first).to_contain_text("Tagged siren")
    words.fill("?!")
    words.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Search for 1 to 50 words")
    assert page.evaluate("window.broken") is None


def test_the_status_shows_what_each_rule_looks_for(page, server):
    sign_in(page, server, view="#status")
    expect(page.get_by_role("row", name="scam")).to_contain_text("phrase “gift cards” cannot fire: speech is off")
    expect(page.get_by_role("row", name="gardening")).to_contain_text("cannot fire")
    expect(page.get_by_role("row", name="workshop")).to_contain_text("topic repairs")
    expect(page.get_by_role("row", name="workshop")).not_to_contain_text("cannot fire")
    expect(page.locator(".tiles .card", has_text="Transcribed")).to_have_text("1Transcribed")


def test_a_phrase_is_read_in_its_transcript_and_confirmed_and_a_topic_is_rejected(page, server):
    sign_in(page, server)
    expect(page.locator(".heading h1")).to_have_text("scam")
    expect(page.locator(".transcript mark")).to_have_text([LINES[6]])
    expect(page.locator(".transcript li")).to_have_count(7)
    expect(page.locator(".stage canvas").first).to_be_visible()
    assert "start_s=14&end_s=24" in listen(page, page.get_by_role("button", name=MARKUP).click)
    page.get_by_role("button", name="Show all 12 lines").click()
    expect(page.locator(".transcript li")).to_contain_text(LINES)
    assert "id=talk&" in listen(page, page.locator(".about li", has_text="repairs").get_by_role("button").first.click)
    expect(page.get_by_role("button", name="Relabel")).to_have_count(0)
    page.keyboard.press("c")
    expect(page.locator("#toast")).to_contain_text("Confirmed")
    page.locator("button.item", has_text="workshop").first.click()
    expect(page.locator(".heading h1")).to_have_text("workshop")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("#toast")).to_contain_text("Rejected")
    decided = {item.rule: item.verdict.decision for item in server.earmark.queue(state="decided")}
    assert decided == {"scam": "confirm", "workshop": "reject"}
    assert page.evaluate("window.broken") is None


def test_a_topic_is_renamed_merged_adopted_and_released(page, topical_home, tmp_path):
    def edit(verb, typed=None):
        page.locator(".edits").get_by_role("button", name=verb).click()
        if typed is not None:
            page.keyboard.type(f"{typed}\n")

    def merge(answer):
        edit("Merge")
        page.get_by_label("into which topic?").select_option(str(second.id))
        page.once("dialog", answer)
        with page.expect_event("dialog", lambda dialog: "cannot be undone" in dialog.message):
            page.get_by_role("dialog").get_by_role("button", name="Merge").click()

    with served(shutil.copytree(topical_home, tmp_path / "home")) as server:
        first, second, *_ = [each for each in server.earmark.topics() if each.id]
        toast, opened = page.locator("#toast"), page.locator("button.topic[aria-expanded=true]")
        sign_in(page, server, view="#topics")
        page.locator("button.topic", has_text="discovered").first.click()
        edit("Rename", second.topic)
        expect(toast).to_contain_text("already called")
        edit("Rename", MARKUP)
        expect(opened).to_contain_text(MARKUP)
        expect(opened).to_be_focused()
        expect(page.locator(".legend [aria-pressed=true]")).to_contain_text(MARKUP)
        merge(lambda dialog: dialog.dismiss())
        assert first.id in [each.id for each in server.earmark.topics()]
        merge(lambda dialog: dialog.accept())
        expect(opened).to_have_text(f"{second.topic}discovered{first.size + second.size}")
        edit("Adopt", "")
        expect(opened).to_contain_text(f"{second.topic}adopted")
        edit("Release")
        expect(opened).to_contain_text("discovered")
        edit("Adopt", "Nature")
        expect(opened).to_contain_text("natureadopted")
        assert [(x.topic, x.kind) for x in server.earmark.topics() if x.id == second.id] == [("nature", "adopted")]
        assert page.evaluate("window.broken") is None
