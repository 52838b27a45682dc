"""Prints how many events a second Reelay judges on a recorded trace, under one response property."""

import time

import reelay  # type: ignore

EVENTS = 200_000


def main() -> None:
    trace = [{"opened": n % 2 == 0, "closed": n % 2 == 1} for n in range(EVENTS)]
    # Reelay looks only into the past, so the response needs a bound. Once, it does not come.
    trace[EVENTS // 2 + 1] = {"opened": False, "closed": False}
    pattern = "not((not {closed}) since[2:] {opened})"
    monitor = reelay.discrete_timed_monitor(pattern=pattern, condense=True)
    start = time.perf_counter()
    changes = [change for change in map(monitor.update, trace) if change]
    seconds = time.perf_counter() - start
    if [change["value"] for change in changes] != [True, False, True]:
        raise SystemExit(f"Reelay did not find the violation once: {changes}")
    print(EVENTS / seconds)


main()
