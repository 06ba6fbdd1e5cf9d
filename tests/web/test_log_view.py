import re
import tracemalloc
from html import unescape

import pytest

from schedapp.engine.storage.disk_space import remove_oldest_logs
from schedapp.models.queries.log_chunks import delete_chunks
from schedapp.web.presenters.terminal import Terminal
from tests.support.dashboard import Printer, started, words

pytestmark = pytest.mark.usefixtures("shown_world")


@pytest.fixture
def running(world):
    run = started(world)
    [attempt] = world.claim()
    return f"/runs/{run.pk}/", attempt, Printer(world, attempt)


def lines(response):
    return [unescape(re.sub("<[^>]*>", "", line)) for line in re.findall(r"<code>(.*?)</code></div>", response.text)]


def link(response, cursor):
    return unescape(re.search(rf'hx-get="([^"]*[?;]{cursor}=[^"]*)"', response.text)[1])


def test_polling_answers_204_then_only_what_is_new_then_286(world, pages, running):
    (url, attempt, write), client = running, pages("viewer")
    write("one\n")
    page = client.get(url)
    assert lines(page) == ["one"]
    assert client.get(link(page, "seen")).status_code == 204
    write("two\n")
    reply = client.get(link(page, "seen"))
    assert (reply.status_code, lines(reply)) == (200, ["two"])
    write("three")
    world.finish(attempt)
    last = client.get(link(reply, "seen"))
    assert (last.status_code, lines(last)) == (286, ["three"])
    assert "hx-get" not in last.text


def test_a_follower_far_behind_jumps_to_the_end_and_another_reader_misses_nothing(pages, running):
    (url, _, write), client = running, pages("viewer")
    poll = link(client.get(url), "seen")
    write("".join(f"line {n}\n" for n in range(1, 2001)))
    assert lines(client.get(poll))[0] == "line 1"
    jump = client.get(f"{poll}&follow=on")
    assert (jump["HX-Retarget"], lines(jump)[-1]) == ("#log", "line 2000")


def test_an_unfinished_line_is_sent_again_whole_even_if_a_character_was_split(pages, running):
    (url, _, write), client = running, pages("viewer")
    write(b"done\ncaf\xc3")
    page = client.get(url)
    assert client.get(link(page, "seen")).status_code == 204
    write(b"\xa9\n")
    assert lines(client.get(link(page, "seen"))) == ["café"]


def test_earlier_pages_reach_every_line_once(pages, running):
    (url, _, write), client = running, pages("viewer")
    write("".join(f"line {n}\n" for n in range(1, 1301)))
    page = client.get(url)
    seen = lines(page)
    assert len(seen) == 500
    while "Show earlier" in page.text:
        page = client.get(link(page, "before"))
        seen = lines(page) + seen
    assert seen == [f"line {n}" for n in range(1, 1301)]


def test_a_linked_line_opens_in_context_and_later_ones_come_on_request(pages, running):
    (url, _, write), client = running, pages("viewer")
    write("".join(f"line {n}\n" for n in range(1, 3001)))
    page = client.get(f"{url}?step=main&attempt=1&line=700")
    assert re.search(r'target" data-at="\d+"><a id="L700"', page.text)
    assert (lines(page)[0], lines(page)[-1]) == ("line 600", "line 1099")
    assert lines(client.get(link(page, "after")))[0] == "line 1100"


def test_search_and_the_stream_cover_the_whole_log(pages, running):
    (url, _, write), client = running, pages("viewer")
    write("an <Error> early\n", "stderr")
    write("fine\n" * 2000 + "no error\n")
    found = client.get(f"{url}?q=ERROR")
    assert lines(found) == ["an <Error> early", "no error"]
    assert "&lt;<mark>Error</mark>&gt;" in found.text
    assert lines(client.get(f"{url}?stream=stderr")) == ["an <Error> early"]


def test_a_waiting_sensor_shows_only_its_latest_check(world, pages):
    run, client = started(world, {"sensor": {"every": "1m"}}), pages("viewer")
    [attempt] = world.claim()
    Printer(world, attempt)("the first check is long\n")
    world.finish(attempt, "failed", "Not yet.")
    poll = link(client.get(f"/runs/{run.pk}/"), "stream")
    delete_chunks(attempt.id)
    Printer(world, attempt)("second\n")
    assert lines(client.get(poll)) == ["second"]


def test_an_empty_log_says_whether_it_was_pruned(world, pages, running):
    url, attempt, _ = running
    world.finish(attempt)
    assert "It printed nothing." in words(pages("viewer").get(url))
    world.set("+31d")
    assert "Logs are kept for 30 days" in words(pages("viewer").get(url))


def test_a_50_mb_log_is_viewed_in_pages_and_downloaded_in_flat_memory(world, pages, running):
    (url, attempt, write), client = running, pages("viewer")
    for _ in range(50):
        write((b"x" * 99 + b"\n") * 10_000)
    world.finish(attempt)
    client.get(url)  # Templates load once, and are not the log's cost.
    tracemalloc.start()
    try:
        page = client.get(url)
        download = client.get(f"/attempts/{attempt.id}/log/download/")
        size = sum(map(len, download.streaming_content))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(lines(page)) == 500
    assert 'id="L500000"' in page.text
    assert size == 50_000_000
    assert download["Content-Disposition"].startswith("attachment")
    assert peak < 10_000_000


def test_nul_bad_bytes_colours_and_markup_stay_text(world, pages, running):
    (url, attempt, write), client = running, pages("viewer")
    printed = b"a\x00b \xff\xfe \x1b[31m<script>alert(1)</script>\x1b[0m\n"
    write(printed, "stderr")
    world.finish(attempt, "failed", "ValueError: <script>alert(2)</script>")
    for page in (client.get(url), client.get("/runs/"), client.get("/jobs/job/")):
        assert "<script>alert" not in page.text
        assert "<script>alert(2)</script>" in words(page)
        assert not re.search("[\0\x1b]", page.text)
    assert lines(client.get(url)) == ["a\ufffdb \ufffd\ufffd <script>alert(1)</script>"]
    assert b"".join(client.get(f"/attempts/{attempt.id}/log/download/").streaming_content) == printed


@pytest.mark.parametrize(
    ("printed", "html"),
    [
        (["\x1b[1;32mok\x1b[0m <b>"], ['<span class="t-bold t-2">ok</span> &lt;b&gt;']),
        (["\x1b[31mred", "still\x1b[m not"], ['<span class="t-1">red</span>', '<span class="t-1">still</span> not']),
        (["\x1b[38;2;255;0;0mred"], ['<span class="t-1">red</span>']),
        (["10%\r50%\r100%"], ["100%"]),
        (["\x1b]8;;javascript:alert(1)\x1b\\text\x1b]8;;\x1b\\"], ["text"]),
        (["\x1b[2K\x1b[1Aup\x07"], ["up"]),
        (["\x1b[" + "9" * 5000 + "mlong"], ["long"]),
    ],
)
def test_terminal_output(printed, html):
    assert list(map(Terminal().html, printed)) == html


def test_the_page_says_what_was_removed_for_lack_of_room(world, pages, running):
    (url, attempt, write), client = running, pages("viewer")
    write("first\n")
    following = link(client.get(url), "seen")
    write("unseen\n")
    assert remove_oldest_logs()
    write("kept\n")
    for page in (client.get(url), client.get(following), client.get(url, {"q": "kept"})):
        assert "The first 13 bytes of this log were removed because the disk was nearly full." in page.text
        assert lines(page) == ["kept"] and "Show earlier lines" not in page.text
    following = link(client.get(url), "seen")
    write("more\n")
    assert "removed" not in client.get(following).text
    world.finish(attempt)
    assert remove_oldest_logs() and not remove_oldest_logs()
    page = client.get(url).text
    assert "Whatever it printed was removed because the disk was nearly full." in page and "printed nothing" not in page
