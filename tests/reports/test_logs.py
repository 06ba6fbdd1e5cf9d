import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedapp.engine.execution import logs as engine_logs
from schedapp.models import Attempt, LogChunk
from schedapp.reports.history.logs import download_log, log_after, log_before, position_of_line, search_log
from tests.support.attempt_log import Log


@pytest.fixture
def attempt(world):
    world.schedule(every=1)
    world.tick("+1s")
    return world.claim()[0].id


def write(attempt, writes):
    LogChunk.objects.all().delete()
    log = Log(attempt)
    for stream, data in writes:
        log.store(data, stream)


def forwards(attempt):
    lines, page = [], None
    while page is None or page.has_more:
        page = log_after(attempt, page.end if page else 0)
        lines += page.lines
    return lines


def backwards(attempt):
    lines, page = [], None
    while page is None or page.start:
        page = log_before(attempt, page.start if page else None)
        lines = page.lines + lines
    return lines


PIECES = st.sampled_from([b"a", b"\n", b"one\ntwo", b"line\n" * 700, "é".encode() * 50_001, b"x" * 70_000 + b"\n"])


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["stdout", "stderr"]), PIECES), max_size=8))
def test_pages_in_either_direction_and_the_download_hold_every_byte_once(attempt, writes):
    write(attempt, writes)
    whole = b"".join(data for _, data in writes)
    assert b"".join(download_log(Attempt.objects.get(pk=attempt))) == whole
    for lines in (forwards(attempt), backwards(attempt)):
        assert b"".join(line.data for line in lines) == whole
        assert [line.number for line in lines] == sorted(line.number for line in lines)


def test_a_line_written_in_pieces_is_one_line_and_another_stream_starts_a_new_one(attempt):
    write(attempt, [("stdout", b"caf\xc3"), ("stdout", b"\xa9\nnext"), ("stderr", b"oops\0\xff\n")])
    assert [(line.number, line.stream, line.text) for line in log_before(attempt).lines] == [
        (1, "stdout", "café"),
        (2, "stdout", "next"),
        (3, "stderr", "oops\ufffd\ufffd"),
    ]
    assert [line.text for line in log_before(attempt, stream="stderr").lines] == ["oops\ufffd\ufffd"]


def test_lines_can_be_found_by_number_and_by_text(attempt):
    write(attempt, [("stdout", b"".join(b"Row %d done\n" % number for number in range(1, 20_001)))])
    assert log_before(attempt).lines[0].text == "Row 19501 done"
    assert log_after(attempt, position_of_line(attempt, 12_345)).lines[0].text == "Row 12345 done"
    assert [line.number for line in search_log(attempt, "ROW 1999")] == [1999, *range(19_990, 20_000)]


def test_an_over_long_log_keeps_its_head_and_tail_and_says_so(attempt):
    megabyte = b"x" * 999_999 + b"\n"
    write(attempt, [("stdout", b"head\n"), *[("stdout", megabyte)] * 53, ("stdout", b"tail\n")])
    kept = b"".join(download_log(Attempt.objects.get(pk=attempt)))
    assert kept.startswith(b"head\n") and kept.endswith(b"tail\n") and b"bytes are left out here" in kept
    assert engine_logs.MAX_LOG_BYTES <= len(kept) < engine_logs.MAX_LOG_BYTES + 200_000
    assert log_before(attempt).lines[-1].number == 55
    assert any(line.cut_before for line in log_after(attempt, 24_990_000).lines)


def test_a_search_finds_what_is_shown_and_not_the_escapes(attempt, pages):
    write(attempt, [("stdout", b"\033[31mERROR\033[0m disk full\n\033]0;title\007 10%\r100%\r\n")])
    found = {text: len(search_log(attempt, text)) for text in ("error disk full", "100%", "31m", "title", "10%")}
    assert found == {"error disk full": 1, "100%": 1, "31m": 0, "title": 0, "10%": 0}
    page = pages("viewer").get(f"/attempts/{attempt}/log/", {"q": "ROR disk"})
    assert '<span class="t-1">ER<mark>ROR</mark></span><mark> disk</mark> full' in page.text


def test_a_search_finds_a_line_that_was_printed_in_many_pieces_once_and_whole(attempt):
    pieces = (b"one\n\033[3", b"1mER", b"ROR", b"\033[0m", b" disk", b" full\ntwo ERROR", b" disk")
    write(attempt, [("stdout", piece) for piece in pieces])
    assert [line.shown_text for line in search_log(attempt, "error disk")] == ["ERROR disk full", "two ERROR disk"]


def test_a_search_says_when_the_middle_of_the_log_is_gone(attempt, pages, terminal):
    write(attempt, [("stdout", b"head\n"), ("stdout", b"middle\n"), ("stdout", b"tail\n")])
    notice, address = "7 bytes from the middle could not be searched", f"/attempts/{attempt}/log/?q=middle"
    assert "could not be searched" not in pages("viewer").get(address).text
    LogChunk.objects.filter(position=5).delete()
    assert notice in pages("viewer").get(address).text
    assert notice in terminal("runs", "logs", Attempt.objects.get().run_id, "--search", "middle").err
