"""The jobs that every scheduler runs."""

import os
import time


def record(name, path):
    started = time.time()
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(file, f"{name} {started}\n".encode())
    os.close(file)


def numbers(count):
    return list(range(count))


def double(item):
    return item * 2


def add_up(doubled, count, path):
    assert sum(doubled) == count * (count - 1)
    record("sum", path)
