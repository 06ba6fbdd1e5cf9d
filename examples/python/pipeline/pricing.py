"""A local module. Deploy stores it with the job that imports it."""


def total_of(amounts: list[int]) -> int:
    return sum(amounts)
