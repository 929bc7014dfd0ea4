"""Load on a server, from wrk."""

import random
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import httpx
import orjson

from benchmarks.harness import Bench
from benchmarks.sites import KEY, Running

_CALLS, _MOST_BYTES = 50_000, 20_000_000
_SCRIPT = f"""
wrk.headers["Authorization"] = "Bearer {KEY}"
wrk.headers["Content-Type"] = "application/json"
calls = {{}}
function init(arguments)
    math.randomseed(arguments[2])
    for line in io.lines(arguments[1]) do
        local method, path, body = line:match("(%S+) (%S+) (.*)")
        table.insert(calls, wrk.format(method, path, nil, body ~= "" and body or nil))
    end
end
function request() return calls[math.random(#calls)] end
function done(summary, latency)
    local failed = summary.errors.status + summary.errors.timeout + summary.errors.read
    print("result", summary.requests, summary.duration, latency:percentile(99), failed)
end"""


class Call(NamedTuple):
    method: str
    path: str
    body: Any = None

    def send(self, server: Running) -> httpx.Response:
        return server.client.request(self.method, self.path, json=self.body).raise_for_status()


class Throughput(NamedTuple):
    per_second: float
    p99_ms: float
    #: The server's CPU time for each request.
    cpu_microseconds: float


def drawn(draw: Callable[[], Call]) -> Sequence[bytes]:
    """Random calls for `wrk` to choose among."""
    lines, size = list[bytes](), 0
    while len(lines) < _CALLS and size < _MOST_BYTES:
        method, path, body = draw()
        lines.append(f"{method} {path} ".encode() + (b"" if body is None else orjson.dumps(body)))
        size += len(lines[-1])
    return lines


def wrk(server: Running, calls: Sequence[bytes], connections: int = 16, seconds: int = 4) -> Throughput:
    with tempfile.TemporaryDirectory() as folder:
        script, file = Path(folder) / "load.lua", Path(folder) / "calls"
        script.write_text(_SCRIPT)
        file.write_bytes(b"\n".join(calls))
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "-s", str(script)]
        arguments, before = [str(file), str(random.getrandbits(31))], server.cpu_seconds()
        command = ["wrk", *options, str(server.client.base_url), "--", *arguments]
        output = subprocess.check_output(command, text=True)
    cpu = server.cpu_seconds() - before
    answered, microseconds, p99, failed = map(float, re.findall(r"^result\s(.*)", output, re.M)[0].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests failed:\n{output}")
    server.wait_until_idle()
    return Throughput(answered * 1e6 / microseconds, p99 / 1e3, cpu * 1e6 / max(answered, 1))


def race(bench: Bench, *sides: Callable[[], Throughput]) -> list[Throughput]:
    """The medians of each side."""
    return [Throughput(*map(median, zip(*runs, strict=True))) for runs in bench.runs(*sides)]


@contextmanager
def meanwhile(server: Running, draw: Callable[[], Call], per_second: float) -> Iterator[None]:
    """Background requests at a steady rate."""
    stopped = threading.Event()

    def repeat() -> None:
        due = time.monotonic()
        while not stopped.wait(max(0, due - time.monotonic())):
            draw().send(server)
            due += 1 / per_second

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(repeat)
        try:
            yield
        finally:
            stopped.set()
        sending.result()
