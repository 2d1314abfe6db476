"""What every peer script shares: arguments in, timing, and one JSON object out."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

Reply = dict[str, Any]
T = TypeVar("T")


def fastest(work: Callable[[], T], repeats: int = 5) -> tuple[float, T]:
    """The least time of several calls, after one that compiles and warms the caches."""
    result = work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def serve(*workloads: Callable[..., Reply]) -> None:
    """Calls the workload that the first argument names, with the JSON of the second."""
    by_name = {workload.__name__: workload for workload in workloads}
    print(json.dumps(by_name[sys.argv[1]](**json.loads(sys.argv[2]))))
