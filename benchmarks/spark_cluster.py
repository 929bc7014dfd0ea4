"""A real standalone Spark master with two worker processes, all on loopback. The tests use it too."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

_HOST = "127.0.0.1"
_START_SECONDS = 180
_DEFAULTS = f"""
spark.driver.host {_HOST}
spark.driver.bindAddress {_HOST}
spark.master.rest.enabled false
spark.ui.enabled false
spark.ui.killEnabled false
"""


@dataclass(frozen=True)
class Cluster:
    url: str
    #: For the driver.
    environment: dict[str, str]
    daemons: list[psutil.Process]

    def executors(self) -> list[psutil.Process]:
        """A worker may also have a dead child, left by the script that started it."""
        found = []
        for child in (child for worker in self.daemons[1:] for child in worker.children()):
            with suppress(psutil.NoSuchProcess):
                if any(word.endswith("ExecutorBackend") for word in child.cmdline()):
                    found.append(child)
        return found


@contextmanager
def standalone(folder: Path, java_options: str = "") -> Iterator[Cluster]:
    """Spark has no switch for its daemons' status pages, so those take any free port on loopback."""
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    url, home = f"spark://{_HOST}:{port}", Path(pyspark.__file__).parent
    (folder / "spark-defaults.conf").write_text(_DEFAULTS)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_LOCAL_IP": _HOST,
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "JDK_JAVA_OPTIONS": f"-Djava.net.preferIPv4Stack=true {java_options}",
    }
    started: list[subprocess.Popen[bytes]] = []
    log_file = folder / "daemons.log"

    def start(name: str, *arguments: str) -> None:
        command = [str(home / "bin/spark-class"), f"org.apache.spark.deploy.{name}", "--host", _HOST]
        with log_file.open("a") as log:
            started.append(
                subprocess.Popen(
                    [*command, "--webui-port", "0", *arguments],
                    env=os.environ | environment, stdout=log, stderr=log, start_new_session=True,
                )
            )  # fmt: skip

    def wait_for(line: str, times: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while log_file.read_text().count(line) < times:
            if time.monotonic() > deadline or any(process.poll() is not None for process in started):
                raise RuntimeError(f"Spark did not start:\n{log_file.read_text()}")
            time.sleep(0.1)

    try:
        start("master.Master", "--port", str(port))
        wait_for("I have been elected leader", 1)
        for name in ("a", "b"):
            start("worker.Worker", "--cores", "1", "--memory", "2g", "--work-dir", str(folder / name), url)
        wait_for("Successfully registered with master", 2)
        yield Cluster(url, environment, [psutil.Process(process.pid) for process in started])
    finally:
        for process in started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
