"""One search's threads and its share of the progress bar."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphknn.runtime import Progress, run


class Job(NamedTuple):
    threads: int
    bar: Progress
    share: float = 1.0

    @classmethod
    def alone(cls) -> "Job":
        """For work that is already one thread's."""
        return cls(1, Progress("", progress=False))

    def part(self, share: float) -> "Job":
        return Job(self.threads, self.bar, self.share * share)

    def run(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Do all the items, and advance the bar by this job's share."""

        def step(item: Any) -> Any:
            result = work(item)
            self.bar.advance(self.share / len(items))
            return result

        return run(step, items, self.threads)
