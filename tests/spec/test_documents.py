import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedapp.spec.definitions import Definitions
from schedapp.spec.files.documents import Document
from schedapp.spec.files.writing import to_yaml
from schedapp.spec.problems import InvalidInput


def read(text, name="jobs.yaml"):
    return Document(name, text if isinstance(text, bytes) else text.encode()).data()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(text, text) for text in ("14:30", "NO", "on", "2027-01-04", "007", ".inf", "1_000", "=")],
        *[("12", 12), ("-1.5", -1.5), ("1e3", 1000), ("0x1F", 31), ("TRUE", True), ("~", None), ("", None)],
        *[("'12'", "12"), ("!!str 12", "12"), ("|\n  12\n", "12\n")],
    ],
)
def test_values_follow_yaml_1_2(typed, meant):
    assert read(f"key: {typed}") == {"key": meant}


def test_colons_and_question_marks_need_no_quotes_inside_braces():
    found = read("{from: 14:30, python: a.b:c, http: https://example.com/?a=1}")
    assert found == {"from": "14:30", "python": "a.b:c", "http": "https://example.com/?a=1"}


def test_text_keys_keep_what_was_typed_and_inputs_keep_their_types():
    found = read("{name: 1.10, shell: true, env_vars: &v {A: 1.10}, inputs: {name: 1.10, more: *v}}")
    inputs = {"name": 1.1, "more": {"A": 1.1}}
    assert found == {"name": "1.10", "shell": "true", "env_vars": {"A": "1.10"}, "inputs": inputs}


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
        (BOMB, 8, "20 MB"),
        (b"a: caf\xe9\n", None, "UTF-8"),
    ],
    ids=range(16),
)
def test_what_cannot_be_read_is_refused_with_its_line(text, line, words):
    with pytest.raises(InvalidInput) as refused:
        read(text)
    [problem] = refused.value.problems
    assert (problem.file, problem.line) == ("jobs.yaml", line)
    assert words in problem.message


_LIKE_VALUES = st.sampled_from(
    ["007", "1e3", "1.", "0o7", "null", "True", "<<", "~", "", "1_0", "+.5", "\x1b[0m", "a\n"]
)
_TEXT = st.text(st.characters(codec="utf-8"), max_size=8) | _LIKE_VALUES
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT


@settings(max_examples=300)
@given(st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner), max_leaves=6))
def test_what_is_written_reads_back(value):
    text = to_yaml({"inputs": value})
    assert read(text) == {"inputs": value}
    assert "\x1b" not in text


def test_a_pools_slots_can_be_quoted():
    assert Definitions.parse({"pools": {"db": "4"}}).pools[0].slots == 4
