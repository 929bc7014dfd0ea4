"""One file an algorithm, each listed here."""

from app.engine.algorithms.als import ALS
from app.engine.fitting import Algorithm

ALGORITHMS: dict[str, Algorithm] = {"als": ALS}
