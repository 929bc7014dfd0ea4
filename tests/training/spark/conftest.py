import os
import shutil
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    if not (shutil.which("java") and find_spec("pyspark")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Spark needs `java` on PATH and the spark extra"
        )
    from benchmarks.spark_cluster import standalone

    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    with (
        standalone(tmp_path_factory.mktemp("spark"), quick_start) as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in running.environment.items():
            patch.setenv(name, value)
        yield running
