"""Logs and outcomes on their way from the runner to the database."""

import os
import resource
import signal
from types import SimpleNamespace

from schedapp.runner.spool import MAX_LOG_BYTES, SpoolReader, SpoolWriter
from schedapp.runner.task import Cleanup, Note, Outcome, OutcomeState, Output

CLAIM = (7, 99)


def read_all(folder):
    reader = SpoolReader(str(folder))
    records = reader.read()
    while reader.has_more:
        records += reader.read()
    return [record for _, record in records]


def test_a_flood_that_nobody_reads_keeps_its_start_and_its_end_and_no_more(tmp_path):
    writer, piece = SpoolWriter(str(tmp_path), CLAIM, (0, 1)), b"x" * 99_999 + b"\n"
    for _ in range(1200):
        writer.log("stdout", piece)
    writer.write(Outcome(OutcomeState.SUCCEEDED))
    writer.close()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < MAX_LOG_BYTES * 1.25
    *outputs, outcome = read_all(tmp_path)
    starts = {output.position for output in outputs}
    [hole] = [end for output in outputs[:-1] if (end := output.position + len(output.data)) not in starts]
    tail = min(start for start in starts if start > hole)
    assert min(hole, 120_000_000 - tail) >= MAX_LOG_BYTES // 2
    assert (outputs[-1].line, outcome.state) == (1200, "succeeded")
    assert outcome.state is OutcomeState.SUCCEEDED


def test_what_has_been_stored_gives_its_room_back_while_the_job_runs(tmp_path):
    writer, reader, read = SpoolWriter(str(tmp_path), CLAIM, (0, 1)), SpoolReader(str(tmp_path)), 0
    for _ in range(30):
        writer.log("stdout", b"x" * 1_000_000)
        read += sum(len(output.data) for _, output in reader.read())
        reader.delete_stored(set())
    writer.close()
    assert (read, len(list(tmp_path.iterdir()))) == (30_000_000, 2)
    reader.delete_stored({CLAIM})
    assert list(tmp_path.iterdir()) == []


def test_a_flood_is_cut_before_it_fills_the_disk_and_its_outcome_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_bavail=100, f_blocks=10**6, f_frsize=4096))
    writer = SpoolWriter(str(tmp_path), CLAIM, (0, 1))
    writer.log("stdout", b"x" * 9_000_000)
    writer.write(Outcome(OutcomeState.SUCCEEDED))
    writer.close()
    *outputs, outcome = read_all(tmp_path)
    assert (sum(len(output.data) for output in outputs) // 100_000, outcome.state) == (10, "succeeded")


def test_a_record_that_a_full_disk_cuts_short_is_finished_when_there_is_room(tmp_path):
    writer, reader = SpoolWriter(str(tmp_path), CLAIM, (0, 1)), SpoolReader(str(tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) is signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        writer.log("stdout", b"a line that does not fit\n")
        writer.write(Outcome(OutcomeState.SUCCEEDED))
        while_full = writer.flush(), reader.read()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (while_full, writer.flush()) == ((False, []), True)
    writer.close()
    [(_, output), (_, outcome)] = reader.read()
    assert (output.data, outcome.state) == (b"a line that does not fit\n", "succeeded")


def test_records_keep_the_order_of_their_fields_for_workers_of_later_releases():
    fixed = {
        Output: "position line stream at data",
        Note: "text",
        Cleanup: "scratch removal",
        Outcome: "state reason exit_code output unmasked handle links again_in never_started may_have_finished ended",
    }
    for kind, fields in fixed.items():
        assert " ".join(kind.__slots__).startswith(fields)
