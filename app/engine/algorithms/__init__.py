"""One file an algorithm, each listed here."""

from app.engine.algorithms.als import ALS
from app.engine.algorithms.auto import AUTO
from app.engine.algorithms.knn import KNN
from app.engine.algorithms.lmf import LMF
from app.engine.algorithms.sgd import SGD
from app.engine.algorithms.svd import SVD
from app.engine.fitting import Algorithm

ALGORITHMS: dict[str, Algorithm] = {"auto": AUTO, "als": ALS, "knn": KNN, "lmf": LMF, "sgd": SGD, "svd": SVD}
