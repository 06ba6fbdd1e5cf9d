"""Which jobs depend on which, through `after` and `wait_for`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from schedapp.models.queries.estimates import read_links


class Links:
    def __init__(self) -> None:
        self.all = read_links()
        self.follows = [link for link in self.all if link.trigger_id]
        self._above: dict[int, set[int]] = defaultdict(set)
        self._below: dict[int, set[int]] = defaultdict(set)
        for link in self.all:
            self._above[link.job_id].add(link.upstream_id)
            self._below[link.upstream_id].add(link.job_id)

    @property
    def job_ids(self) -> set[int]:
        return self._above.keys() | self._below.keys()

    def with_upstream(self, job_ids: Iterable[int]) -> set[int]:
        return _reach(job_ids, self._above)

    def with_downstream(self, job_ids: Iterable[int]) -> set[int]:
        return _reach(job_ids, self._below)

    def connected_to(self, job_id: int) -> set[int]:
        return _reach([job_id], self._above, self._below)


def _reach(job_ids: Iterable[int], *ways: Mapping[int, set[int]]) -> set[int]:
    found = nearest = set(job_ids)
    while nearest:
        nearest = {other for job_id in nearest for way in ways for other in way.get(job_id, ())} - found
        found |= nearest
    return found
