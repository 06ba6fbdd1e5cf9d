"""Every secret here is made up."""

import base64
import html
import json
import random
import shlex
import time
from itertools import pairwise
from timeit import timeit
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schedapp.runner.masking import Masker
from schedapp.runner.reasons import CUT_MARK, shorten


def pem(size):
    body = base64.encodebytes(random.Random(size).randbytes(size)).decode()
    return f"-----BEGIN MADE-UP KEY-----\n{body}-----END MADE-UP KEY-----\n"


AWKWARD = 'it\'s "pässword" $5 a/b\\n<&>\t!'
TOKEN = "tok4Qz81LmXw7Rb2Vn5Kd9Hs3Jf6Tc0Y"
KEY = pem(300)
ACCOUNT = {
    "type": "service_account",
    "project_id": "shop-production-2026",
    "private_key_id": "3f9a1c77e02b4d58a6c1f0e9b7d24a85c3e6f019",
    "private_key": KEY,
    "token_uri": "https://oauth.example.com/token",
    "enabled": True,
}
DSN = "postgres://app:plum%40tree@localhost:5432/shop?sslmode=require"


def shown(done):
    return f"{done.log}\n{done.reason}\n{done.output}"


def leaked(secret, text, size=6):
    """The stretches of the secret that can be read in the text."""
    return {secret[start : start + size] for start in range(len(secret) - size + 1) if secret[start:][:size] in text}


def run(steps, secret, **keys):
    return steps.run(env_vars={"K": secret}, masked=[secret], **keys)


def streamed(masker, data, cuts):
    edges = [0, *sorted(cuts), len(data)]
    return b"".join([masker.feed(data[start:end]) for start, end in pairwise(edges)]) + masker.flush()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shell", ["dash", "bash"])
@pytest.mark.parametrize("command", ['echo "$K"', "echo $K", 'set -x; : "$K"', "export -p | grep -A9 ' K='"])
def test_a_shell_shows_nothing_of_a_service_accounts_key(steps, shell, command, indent):
    done = run(steps, json.dumps(ACCOUNT, indent=indent), shell=f"{shell} -c {shlex.quote(command)}")
    assert done.state == "succeeded" and "***" in done.log
    assert not leaked(KEY + ACCOUNT["private_key_id"], shown(done), size=8)


def test_a_private_key_is_masked_once_parsed_and_the_harmless_fields_are_not(steps):
    steps.write(
        "jobs.py",
        """
        import json, os
        def main():
            account = json.loads(os.environ["K"])
            print(account["private_key"], account["private_key"].encode(), account)
            return account
        """,
    )
    done = run(steps, json.dumps(ACCOUNT), python="jobs:main")
    assert not leaked(KEY, shown(done))
    assert done.value == ACCOUNT | {"private_key_id": "***", "private_key": "***\n" * KEY.count("\n")}


def test_the_password_of_a_dsn_is_masked_in_an_error(steps):
    steps.write(
        "jobs.py",
        """
        import os
        from urllib.parse import unquote, urlsplit
        def main():
            dsn = urlsplit(os.environ["K"])
            raise OSError(f"{dsn.hostname}:{dsn.port} refused {dsn.username}, {dsn.password}, {unquote(dsn.password)}")
        """,
    )
    done = run(steps, DSN, python="jobs:main")
    assert done.reason == "OSError: localhost:5432 refused app, ***, ***"
    assert "plum" not in done.log


@pytest.mark.parametrize(
    "secret", [AWKWARD, "two words; $(and) more*", "bob\nhunter2", "пароль\x1b\x01 два", r"ab\tcd\101\\e"]
)
@pytest.mark.parametrize(
    "command",
    [
        """LC_ALL=C bash -c 'printf "%q\\n" "$K"'""",
        """LC_ALL=C.UTF-8 bash -c 'printf "%q\\n" "$K"'""",
        """bash -c 'printf "%q\\n" "$(printf %q "$K")"'""",
        """bash -c 'echo "${K@Q}"'""",
        """dash -c 'echo "$K"'""",
    ],
)
def test_what_a_shell_quotes_or_expands_is_masked(steps, secret, command):
    assert run(steps, secret, shell=command).log.strip("\\$'\n") == "***"


def test_json_inside_json_is_masked_at_any_depth(steps):
    steps.write(
        "jobs.py",
        """
        import json, os
        def main():
            text = os.environ["K"]
            for _ in range(4):
                text = json.dumps({"k": text})
                print(text)
            return text
        """,
    )
    done = run(steps, AWKWARD, python="jobs:main")
    expected = ["***"]
    for _ in range(4):
        expected.append(json.dumps({"k": expected[-1]}))
    assert (done.log.splitlines(), done.value) == (expected[1:], expected[-1])


@pytest.mark.parametrize("inside", [1, 20, len(TOKEN) - 1])
def test_a_token_across_the_cut_of_an_http_reply_is_masked(steps, job_service, inside):
    padding = "." * (10_000 - inside)
    job_service.answers["/"] = (200, f"{padding}{TOKEN} and more".encode(), {})
    done = run(steps, TOKEN, http={"url": f"{job_service.url}/"})
    assert done.log.endswith(f"{padding}***{CUT_MARK}\n")
    assert done.value == f"{padding}*** and more"


@pytest.mark.parametrize("status", [200, 401])
def test_a_token_across_the_cut_of_a_connectors_error_is_masked(steps, job_service, status):
    job_service.answers["/"] = (status, ("." * 180 + TOKEN).encode(), {})
    connector = {"type": "http_job", "config": {"url": f"{job_service.url}/"}, "secrets": {"token": "K"}}
    done = run(steps, TOKEN, connector=connector)
    assert done.state == "failed" and done.reason.endswith(f".***{CUT_MARK}")
    assert not leaked(TOKEN, shown(done))


def test_an_address_that_is_printed_without_its_query_or_sent_back_shows_no_secret(steps, job_service):
    secret = "bläue?berry#pie"
    location = f"/login/{secret}".encode().decode("latin-1")
    job_service.answers[f"/{quote(secret)}?a=1"] = (302, b"", {"Location": location})
    done = run(steps, secret, http={"url": job_service.url + "/${K}?a=1", "method": "POST"})
    assert done.reason == f"POST {job_service.url}/*** answered 302 Found. It points to /login/***"


def test_a_reason_is_masked_before_it_is_shortened(steps):
    done = run(steps, TOKEN, shell=f'echo "{"." * 465}$K" >&2; exit 1')
    assert done.reason.endswith(".***")


@pytest.mark.parametrize(
    ("secret", "part"),
    [
        ("redis://:plum-tree@localhost:6379/0", "plum-tree"),
        ("amqp://app:plum@tree/x@localhost:5672", "plum@tree/x"),
        ("app:plum-tree@tcp(localhost:3306)/shop", "plum-tree"),
        ("app:plum-tree", "plum-tree"),
        ("localhost:5432:shop:app:plum-tree", "plum-tree"),
        ("host=localhost password=plum-tree port=5432", "plum-tree"),
        ("host=localhost password='plum tree' port=5432", "plum tree"),
        ("Server=localhost;Pwd={plum;tree};Encrypt=true", "plum;tree"),
        ("Server=localhost;Password=plum tree;Encrypt=true", "plum tree"),
        ("https://localhost/feed?api_key=plum%2Btree&bypass=true", "plum+tree"),
        (f"https://localhost/hooks/{TOKEN}?wait=true", TOKEN),
        ("https://localhost/ping/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278", "5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278"),
        ("Bearer plum-tree", "plum-tree"),
        ("Authorization: Bearer plum-tree", "plum-tree"),
        ("machine localhost login app password plum-tree", "plum-tree"),
        ('PORT=5432\nDB_PASSWORD="plum tree"\nDEBUG=true\n', "plum tree"),
        ("db:\n  host: localhost\n  password: plum-tree\n", "plum-tree"),
        ('{"db": {"host": "localhost", "port": 5432, "pin": 86420, "auth": true}}', "86420"),
        ('{"tokens": ["plum-tree"], "token_type": "Bearer"}', "plum-tree"),
        (json.dumps({"url": DSN}), "plum@tree"),
        (json.dumps({"inner": json.dumps({"password": AWKWARD})}), AWKWARD),
        ("https://app:plum-tree@auth:5432", "plum-tree"),
        (json.dumps(ACCOUNT, indent=2), ACCOUNT["private_key_id"]),
    ],
)
def test_a_sensitive_part_is_masked_alone_and_harmless_ones_are_not(secret, part):
    harmless = "true https service_account 5432 localhost app shop Bearer shop-production-2026 { } require"
    assert Masker([secret]).text(f"{harmless} <{part}>") == f"{harmless} <***>"


@pytest.mark.parametrize(
    "spell",
    [json.dumps, repr, ascii, shlex.quote, quote, quote_plus, html.escape, lambda text: repr(text.encode())],
)
def test_a_secret_is_masked_when_quoted(spell):
    assert Masker([AWKWARD]).text(spell(AWKWARD)).strip("b'\"\\") == "***"


def test_a_secret_that_is_mostly_quotes_is_masked_and_its_few_letters_are_not():
    assert Masker(["'a\"\\", '""""']).text('a \'a"\\ a """" "a"') == 'a *** a *** "a"'


def test_secrets_that_overlap_leave_nothing_of_either():
    assert Masker(["plum-tree", "tree-house"]).text("a plum-tree-house") == "a ***"


@given(st.lists(st.integers(0, 500), max_size=12) | st.just(range(500)))
def test_a_secret_is_masked_wherever_the_writes_split_it(cuts):
    long = KEY.replace("\n", "")[:150]
    text = f"it's {AWKWARD}{AWKWARD} {json.dumps(json.dumps(AWKWARD))} {long} bob\nhunter2 {shorten(TOKEN, 9)} it"
    masked = streamed(Masker([AWKWARD, long, "bob\nhunter2", TOKEN]), text.encode(), cuts)
    assert masked.decode() == f'it\'s ****** "\\"***\\"" *** *** ***{CUT_MARK} it'


@given(st.lists(st.text("ab'\\\n", min_size=1), max_size=3), st.text("ab'\\\n "), st.lists(st.integers(0, 40)))
def test_a_stream_is_masked_as_its_whole_text_is(secrets, text, cuts):
    assert streamed(Masker(secrets), text.encode(), cuts).decode() == Masker(secrets).text(text)


@pytest.mark.parametrize("secret", [TOKEN, KEY, json.dumps(ACCOUNT), json.dumps(ACCOUNT, indent=2), "bob\nhunter2"])
def test_an_ordinary_line_is_not_held_back(secret):
    masker = Masker([secret])
    for line in (b"{\n", b"\n", b"sending tok\n", b"-----\n", b'  "type": "\n', b"b\n", b"50%\r"):
        assert masker.feed(line) == line


def cpu_seconds_of(work):
    """Of this thread alone, and with no garbage collection, which in a full test run takes longer than the work."""
    return timeit(work, timer=time.thread_time, number=1)


def cpu_seconds(secret, writes):
    def once():
        masker = Masker([secret])
        return cpu_seconds_of(lambda: list(map(masker.feed, writes)))

    return min(once() for _ in range(3))


@pytest.mark.parametrize("write_bytes", [20, 65_536])
@pytest.mark.parametrize("resembles", [False, True])
@pytest.mark.parametrize("line_end", ["\n", ""])
def test_a_64_kb_secret_costs_about_what_a_small_one_does(line_end, resembles, write_bytes):
    def cost(secret):
        data = ((secret[:-9] if resembles else "copied 1,024 rows to the table\n") * 4000)[:120_000].encode()
        return cpu_seconds(secret, [data[start : start + write_bytes] for start in range(0, len(data), write_bytes)])

    small, large = (pem(size).replace("\n", line_end) for size in (300, 47_000))
    assert cost(large) < 5 * cost(small) + 0.02


def test_what_is_built_for_some_secrets_is_used_again():
    secret = pem(47_001)
    first, *later = (cpu_seconds_of(lambda: Masker([secret])) for _ in range(4))
    assert min(later) < first / 20
