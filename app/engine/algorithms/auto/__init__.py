"""`auto`: several signals, blended with weights that are learned from the site's own latest events."""

from app.engine.algorithms.auto.learning import fit_ranking
from app.engine.algorithms.auto.params import AutoParams
from app.engine.algorithms.auto.rating import AutoRatingParams, fit_rating, tune_rating
from app.engine.algorithms.auto.tuning import tune_ranking
from app.engine.fitting import Algorithm, Form

AUTO = Algorithm(
    "A blend of taste, recent intent, sequences and trending, tuned and weighted on the site's own events.",
    Form(AutoParams, fit_ranking, tune_ranking),
    Form(AutoRatingParams, fit_rating, tune_rating),
)
