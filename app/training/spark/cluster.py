"""One job's connection to Spark.

The JVM is a child that ends when its standard input closes. So it goes with this process, however that dies.
"""

import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException

from app.domain.errors import TrainingError
from app.settings import PREFIX, Settings

log = logging.getLogger(__name__)

#: Spark itself would wait for ever for a free executor.
EXECUTOR_WAIT_SECONDS = 600
_CAUSE = re.compile(r"[\w.]+(?:Error|Exception): .+")
_OPTIONS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "WARN",
    "spark.driver.maxResultSize": "0",
    # Java's usual stack overflows on the lineage of 20 of MLlib's iterations.
    "spark.driver.defaultJavaOptions": "-Xss16m",
    "spark.executor.defaultJavaOptions": "-Xss16m",
}
#: Even with no executor elsewhere, Spark would open its ports, which ask for no key, to the network.
_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}


@contextmanager
def connected(settings: Settings) -> Iterator[SparkContext]:
    """Everything else, such as memory, is read from Spark's own `spark-defaults.conf`."""
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    master, on_interrupt = str(settings.spark_master), signal.getsignal(signal.SIGINT)
    options = _OPTIONS | (_LOOPBACK if master.startswith("local") else {})
    try:
        with SparkContext(master, "nextpick", conf=SparkConf().setAll(list(options.items()))) as context:
            # PySpark's own handler would fail a job that is being given back.
            signal.signal(signal.SIGINT, on_interrupt)
            if settings.spark_checkpoints:
                _checkpoint_in(context, settings.spark_checkpoints)
            _await_executor(context)
            yield context
    except (Py4JError, PySparkException, ConnectionError) as error:
        log.error("Spark failed: %s", error)
        cause = (_CAUSE.findall(str(error)) or [str(error)])[-1]
        raise TrainingError(
            f"Spark failed: {cause.rstrip('.'):.400}. The worker needs Java, memory and a way to "
            f"{PREFIX}SPARK_MASTER; the executors need Nextpick and a way to the database. "
            "The worker's log has more."
        ) from None


def _await_executor(context: SparkContext) -> None:
    late = threading.Timer(EXECUTOR_WAIT_SECONDS, context.cancelAllJobs)
    late.daemon = True
    late.start()
    try:
        context.parallelize([0], 1).count()
    except Py4JError as error:
        if "cancellation of all jobs" not in str(error):
            raise
        raise TrainingError(
            f"Spark gave the job no executor in {EXECUTOR_WAIT_SECONDS} s. Check that the cluster has "
            "workers with free cores and memory, and that they can reach this machine."
        ) from None
    finally:
        late.cancel()


def _checkpoint_in(context: SparkContext, folder: str) -> None:
    """Spark makes a folder of its own in `folder` for each job, and would leave it there.

    Only the JVM can remove it however the job ends: a cancelled job's Python process is killed.
    """
    context.setCheckpointDir(folder)
    assert context._jvm
    own = context._jvm.org.apache.hadoop.fs.Path(context.getCheckpointDir())
    own.getFileSystem(context._jsc.hadoopConfiguration()).deleteOnExit(own)
