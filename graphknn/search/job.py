"""One search's threads and its share of the progress bar."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphknn.runtime import Progress, run


class Job(NamedTuple):
    threads: int
    bar: Progress
    share: float = 1.0

    def part(self, share: float) -> "Job":
        return Job(self.threads, self.bar, self.share * share)

    def run(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Do all the items, and advance the bar by this job's share."""

        def step(item: Any) -> Any:
            result = work(item)
            self.bar.advance(self.share / len(items))
            return result

        return run(step, items, self.threads)
