import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedapp.spec.definitions import Definitions
from schedapp.spec.files.documents import Document
from schedapp.spec.files.writing import to_yaml
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.values import read_value, resolve_spellings


def read(text, name="jobs.yaml"):
    return Document(name, text if isinstance(text, bytes) else text.encode()).data()


def job(keys):
    return JobSpec.parse(read(f"name: j\nshell: x\n{keys}"))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(text, text) for text in ("14:30", "NO", "on", "2027-01-04", "007", ".inf", "1_000", "=")],
        *[(text, text) for text in ("1.10", "1234e56", "0x1F", "+44", "-0", "12345678901234567890.5")],
        *[("12", 12), ("-1.5", -1.5), ("2.0", 2.0), ("true", True), ("null", None), ('"12"', "12"), ("[1]", [1])],
    ],
)
def test_an_untyped_value_is_the_same_in_a_file_and_as_an_option(typed, meant):
    assert repr(job(f"inputs:\n  key: {typed}").inputs["key"]) == repr(read_value(typed)) == repr(meant)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[("TRUE", True), ("False", False), ("~", None), ("", None), ("1e-3", 0.001), ("1.0e+16", 1e16)],
        *[("'12'", "12"), ("!!str 12", "12"), ("|\n    12\n", "12\n"), ("!!float 0.50", 0.5), ("!!int 0x1F", 31)],
    ],
)
def test_yamls_own_spellings_keep_their_meaning(typed, meant):
    assert repr(job(f"inputs:\n  key: {typed}").inputs["key"]) == repr(meant)


@pytest.mark.parametrize("typed", ["2024.10", "2024.1", "007", "7", "true", "True", "1e3", "1e-3", "0x1F", "-0.0"])
def test_a_text_field_keeps_what_was_typed(typed):
    found = job(f"workdir: {typed}\nenv_vars: {{A: {typed}}}\nlabels: {{{typed.strip('-')}: x}}")
    assert (found.workdir, found.env_vars, found.labels) == (typed, {"A": typed}, {typed.strip("-"): "x"})
    assert type(found.workdir) is str


def test_other_fields_read_the_text_as_their_type():
    found = job("max_active_runs: 0x10\nretries: 0o3\nbackoff: 1.50\ntimeout: 1e3\ninterruptible: True")
    assert (found.max_active_runs, found.retries, found.backoff, found.timeout) == (16, 3, 1.5, 1000)
    assert found.interruptible is True


def test_a_declared_parameter_reads_the_text_as_its_type():
    parameters = "[{name: rate, type: float}, {name: rows, type: int}, {name: share, choices: [0.5, 1]}]"
    found = job(f"parameters: {parameters}\ninputs: {{rate: 0.50, rows: 1e3, share: 0.50}}")
    assert found.fit({}, None) == {"rate": 0.5, "rows": 1000, "share": 0.5}


def test_a_number_in_a_json_file_is_a_number_unless_its_field_is_text():
    text = '{"jobs": [{"name": "j", "shell": "x", "workdir": 2024.10, "inputs": {"rate": 0.50}}]}'
    [found] = Definitions.parse(read(text, "jobs.json")).jobs
    assert (found.workdir, found.inputs) == ("2024.10", {"rate": 0.5})


def test_colons_and_question_marks_need_no_quotes_inside_braces():
    found = read("{from: 14:30, python: a.b:c, http: https://example.com/?a=1}")
    assert found == {"from": "14:30", "python": "a.b:c", "http": "https://example.com/?a=1"}


def test_an_alias_is_read_by_the_field_that_it_ends_up_in():
    found = job("env_vars: &v {A: 1.5, B: True}\ninputs: {more: *v}")
    assert (found.env_vars, found.inputs) == ({"A": "1.5", "B": "True"}, {"more": {"A": 1.5, "B": True}})


def test_things_keyed_by_name_may_be_called_anything():
    found = Definitions.parse(read("pools: {queue: 3}\njobs: {user: {shell: x, inputs: {n: 1}}}"))
    assert (found.pools[0].slots, found.jobs[0].inputs) == (3, {"n": 1})


def test_anchors_merge_beneath_a_jobs_own_keys():
    text = "x-base: &base {retries: 1, shell: a}\njobs: [{shell: b, <<: [*base, {retries: 9, priority: 2}], name: j}]"
    [job] = Definitions.parse(read(text)).jobs
    assert (job.shell, job.retries, job.priority) == ("b", 1, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("a.yaml", "---\r\nkey: é\r\n---\r\n"), ("a.JSON", '{\r\n\t"key": "é"}')])
def test_files_from_windows_read_the_same(encoding, name, text):
    assert read(text.encode(encoding), name) == {"key": "é"}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, 12))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a: 1\ncron: */5 * * * *", 2, "quote a value that starts with *"),
        ("a: 1\ncron: * * * * *", 2, "quote a value that starts with *"),
        ("a: 1\ncron: @daily", 2, "starts with * or @"),
        ("a:\n\tb: 1", 2, "not tabs"),
        ("a:\u00a01\nb: 2", 2, "no-break space"),
        ("```yaml\na: 1\n```", 1, "remove the ```"),
        ("shell: echo note: this", 1, "quote a value that holds a colon"),
        ("a: 1\na: 2", 2, "given twice"),
        ("a: 1\n---\nb: 2", 3, "second document"),
        ("shell: ! grep x", 1, "starts with !"),
        ("a: {{ x }}", 1, "must be text"),
        ("a: &a [*a]", 1, "no anchor"),
        ("[" * 5000, 1, "nest"),
        (CHAIN, 100, "nested"),
        (BOMB, 7, "1,000,000 values"),
        (BOMB.replace("[x]", f"[{'[],' * 10}]"), 6, "1,000,000 values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 200}]", 2, "20 MB"),
        (b"a: caf\xe9\n", None, "UTF-8"),
    ],
    ids=range(18),
)
def test_what_cannot_be_read_is_refused_with_its_line(text, line, words):
    with pytest.raises(InvalidInput) as refused:
        read(text)
    [problem] = refused.value.problems
    assert (problem.file, problem.line) == ("jobs.yaml", line)
    assert words in problem.message


@pytest.mark.parametrize("job", ["- {{name: j{}, shell: x}}\n", "  j{}: {{shell: x}}\n"])
def test_reading_stops_at_the_first_job_too_many(job, monkeypatch):
    monkeypatch.setattr("schedapp.spec.files.limits.MAX_OF_A_KIND", 3)
    three = "jobs:\n" + "".join(map(job.format, range(3)))
    assert len(read(f"x-list: [1, 2, 3, 4]\n{three}x-more: [1, 2, 3, 4]")["jobs"]) == 3
    with pytest.raises(InvalidInput, match=r"line 5: a file can hold at most"):
        read(three + job.format(3) + "]] this is never reached")
    with pytest.raises(InvalidInput, match="a file can hold at most"):
        read('{"jobs": [1, 2, 3, 4]}', "jobs.json")


_LIKE_VALUES = st.sampled_from(
    ["007", "1e3", "1.", "0o7", "null", "True", "<<", "~", "", "1_0", "+.5", "\x1b[0m", "a\n"]
)
_TEXT = st.text(st.characters(codec="utf-8"), max_size=8) | _LIKE_VALUES
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT


@settings(max_examples=300)
@given(st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner), max_leaves=6))
def test_what_is_written_reads_back(value):
    text = to_yaml({"inputs": value})
    assert resolve_spellings(read(text)) == {"inputs": value}
    assert read_value(json.dumps(value)) == value
    assert "\x1b" not in text


def test_a_pools_slots_can_be_quoted():
    assert Definitions.parse({"pools": {"db": "4"}}).pools[0].slots == 4
