"""python -m benchmarks --data FOLDER [NAME ...] [--scale 0.1]"""

import argparse
import sys
import time
from importlib import import_module
from pathlib import Path

from numba.core.event import install_timer
from threadpoolctl import threadpool_limits

from app.engine.kernels.threads import available_threads
from benchmarks import BENCHMARKS
from benchmarks.harness import HEADER, Bench


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Runs Nextpick beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public data sets")
    parser.add_argument("--scale", type=float, default=1.0, help="the size of the generated set; 1 is Large")
    parser.add_argument("--threads", type=int, default=available_threads(), help="for us and the peers alike")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each side")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    if not options.data.is_dir():
        parser.error(f"--data: {options.data} is not a folder")
    if min(options.scale, options.threads, options.repeats) <= 0:
        parser.error("--scale, --threads and --repeats must be above zero")

    bench = Bench(options.data, options.scale, options.threads, options.repeats)
    print(f"{bench.threads} threads, scale {bench.scale:g}, medians of {bench.repeats} runs\n\n{HEADER}")
    notes, missed = [], False
    for name in options.names or BENCHMARKS:
        started, compiling = time.perf_counter(), list[float]()
        with install_timer("numba:compiler_lock", compiling.append):
            module = import_module(f"benchmarks.{name}")
            with threadpool_limits(bench.threads):
                for row in module.run(bench):
                    print(row, flush=True)
                    missed |= row.met is False
        seconds = time.perf_counter() - started
        notes.append(
            f"- {name}: {seconds:.0f} s, of which {sum(compiling):.1f} s compiling or loading kernels"
        )
    print("", *notes, sep="\n")
    sys.exit(missed)


if __name__ == "__main__":
    main()
