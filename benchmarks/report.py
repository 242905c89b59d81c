"""The report of a job with 100 features and four methods: its time, its size, and polling."""

import threading
import time
from functools import partial

import numpy as np

from benchmarks import scale
from benchmarks.harness import hingeon, print_row, timed

_METHODS = ["permutation", "shap", {"method": "partial_dependence", "ice": True}, "ale"]
_POLLS = 200


def main() -> None:
    with hingeon() as service:
        job = service.run(**scale.stored(service, 1_000, 100), methods=_METHODS)
        poll = partial(service.http.get, f"/v1/jobs/{job['id']}")
        report = partial(service.http.get, f"/v1/jobs/{job['id']}/report")
        seconds, response = timed(report)

        def polls() -> str:
            times = [timed(poll)[0] for _ in range(_POLLS) if not time.sleep(0.01)]
            return "p50 {:.0f} ms, p99 {:.0f} ms".format(*np.percentile(times, [50, 99]) * 1000)

        def render() -> None:
            while not done.is_set():
                report()

        idle, done = polls(), threading.Event()
        (rendering := threading.Thread(target=render)).start()
        busy = polls()
        done.set()
        rendering.join()
    size = len(response.raise_for_status().content) / 1e6
    print_row(["What", "Measured", "Bound"], header=True)
    print_row(["The report", f"{seconds:.2f} s, {size:.2f} MB", "1 s, 1 MB"])
    print_row(["Polls of that job, alone", idle, ""])
    print_row(["Polls while reports are drawn without pause", busy, "p99 100 ms"])


if __name__ == "__main__":
    main()
