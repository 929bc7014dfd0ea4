"""What Spark can train, so that anything else is refused at the request."""

from importlib.util import find_spec

from app.domain.errors import InvalidError
from app.engine.algorithms.als import AlsParams, AlsRatingParams
from app.engine.recipe import Recipe
from app.settings import PREFIX, Settings

ALGORITHMS = ("als", "lmf")
#: Without checkpoints MLlib's lineage grows with each iteration, until it overflows the stack.
MAX_PLAIN_ITERATIONS = 20


def check(settings: Settings, recipe: Recipe) -> None:
    if not settings.spark_master:
        return
    if not find_spec("pyspark"):
        raise InvalidError(f"{PREFIX}SPARK_MASTER: needs the `spark` extra installed")
    if recipe.algorithm not in ALGORITHMS:
        raise InvalidError(
            f"algorithm: Spark trains only {' and '.join(ALGORITHMS)}, not {recipe.algorithm}. "
            f"Choose one of them, or unset {PREFIX}SPARK_MASTER to train on this machine."
        )
    for name, params in zip(("params", "rating_params"), recipe.parsed(), strict=True):
        if isinstance(params, AlsParams | AlsRatingParams) and (fault := _mllib_fault(settings, params)):
            raise InvalidError(f"{name}.{fault}")


def _mllib_fault(settings: Settings, params: AlsParams | AlsRatingParams) -> str | None:
    usual = type(params)()
    if isinstance(params, AlsParams) and params.device != "cpu":
        return f"device: Spark does not train on a GPU; unset it or {PREFIX}SPARK_MASTER"
    if params.unobserved_weight != usual.unobserved_weight:
        return f"unobserved_weight: must be {usual.unobserved_weight:g} on Spark"
    if params.frequency_scaling != 1 and (params.frequency_scaling, params.regularization) != (None, None):
        return (
            "frequency_scaling: must be 1 on Spark, which multiplies `regularization` "
            "by each user's and item's number of pairs"
        )
    if params.iterations > MAX_PLAIN_ITERATIONS and not settings.spark_checkpoints:
        return f"iterations: more than {MAX_PLAIN_ITERATIONS} on Spark need {PREFIX}SPARK_CHECKPOINTS"
    return None
