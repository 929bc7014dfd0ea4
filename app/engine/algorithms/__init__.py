"""One file an algorithm, each listed here."""

from app.engine.fitting import Algorithm

ALGORITHMS: dict[str, Algorithm] = {}
