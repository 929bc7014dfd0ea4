"""Real `nextpick` processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil

ADMIN_KEY, API_KEY = "test-admin-key", "test-api-key"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=120):
    """The first true result of `condition`. The limit is generous: it guards against a hang, not slowness."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


class Process:
    """A command that keeps running, in a process group of its own."""

    def __init__(self, site, arguments, settings):
        self.log_file = site.folder / f"{arguments[0]}-{len(site.processes)}.log"
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "app", *arguments],
                env=site.environment(**settings),
                cwd=site.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        site.processes.append(self)

    @property
    def log(self):
        return self.log_file.read_text()

    def children(self):
        """The processes that it spawned to serve or to train."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                found += [child] * ("spawn_main" in " ".join(child.cmdline()))
        return found

    def has_survivors(self):
        """Whether anything of its process group still runs."""
        for other in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(other.pid) == self.process.pid and other.status() != psutil.STATUS_ZOMBIE:
                    return True
        return False

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Server(Process):
    """`client` sends the admin key."""

    def __init__(self, site, arguments, settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(site, [*arguments, "--port", str(self.port)], settings)
        self.client = httpx.Client(base_url=self.url, headers=bearer(ADMIN_KEY), timeout=60, trust_env=False)
        eventually(self._ready)

    def _ready(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.client.get("/health/ready").is_success

    def get(self, path, **params):
        return self.client.get(path, params=params).raise_for_status().json()

    def post(self, path, body=None):
        return self.client.post(path, json=body).raise_for_status().json()

    def finished(self, job):
        def ended():
            now = self.get(f"/v1/admin/jobs/{job['id']}")
            return now if now["status"] not in ("queued", "running") else None

        return eventually(ended)

    def retrain(self, **body):
        return self.finished(self.post("/v1/admin/retrain", body))

    def close(self):
        self.client.close()
        super().close()


class Site:
    """One installation. Keyword arguments are settings; None unsets one. The schedule is off unless given."""

    def __init__(self, folder, database_url=None):
        self.folder, self.data_dir, self.processes = folder, folder / "data", []
        self.settings = {
            "data_dir": self.data_dir,
            "database_url": database_url,
            "admin_key": ADMIN_KEY,
            "api_key": API_KEY,
            "schedule": "off",
            "algorithm": "als",
        }

    def environment(self, **settings):
        outside = {name: value for name, value in os.environ.items() if not name.startswith("NEXTPICK_")}
        chosen = (self.settings | settings).items()
        return outside | {
            f"NEXTPICK_{name.upper()}": str(value) for name, value in chosen if value is not None
        }

    def serve(self, *options, **settings):
        return Server(self, ["serve", *options], settings)

    def start(self, *arguments, **settings):
        return Process(self, arguments, settings)

    def run(self, *arguments, stdin=None, **settings):
        command, environment = (
            [sys.executable, "-m", "app", *map(str, arguments)],
            self.environment(**settings),
        )
        return subprocess.run(
            command, env=environment, cwd=self.folder, input=stdin, capture_output=True, text=True
        )

    def json(self, *arguments, **settings):
        result = self.run(*arguments, "--json", **settings)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def close(self):
        for process in self.processes:
            process.close()
