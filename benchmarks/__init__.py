"""Nextpick beside its peers. A benchmark is one file, whose `run(bench)` yields rows, and one line here."""

BENCHMARKS: list[str] = [
    # One a line, in the order of the table.
    "als",
    "als_lists",
    "sgd",
    "svd",
    "lmf",
    "knn",
    "quality",
    "auto",
    "auto_http",
    "auto_large",
    "auto_static",
    "transfer",
    "serving",
    "features",
    "catalog",
    "endurance",
    "dashboard",
    "scale",
    "sizing",
]
