from fastapi import Request, Response

from app.api.parameters import TheService
from app.dashboard import parameter_form
from app.dashboard.rendering import link, render
from app.dashboard.routing import Form, go_to, guarded
from app.domain.errors import ConflictError, InvalidError
from app.engine.algorithms import ALGORITHMS
from app.serving.service import Service
from app.training import choice
from app.training.spark import limits

router = guarded()


@router.get("/retrain")
def offer_retrain(request: Request, service: TheService, algorithm: str | None = None) -> Response:
    with service.database.read() as connection:
        chosen = choice.current(connection, service.settings)
    values = parameter_form.filled(chosen) if algorithm in (None, chosen.algorithm) else {}
    return _retrain_form(request, service, algorithm or chosen.algorithm, values)


@router.post("/retrain")
def retrain(request: Request, service: TheService, form: Form) -> Response:
    try:
        choice.request_retrain(service.database, parameter_form.retrain_of(form))
    except (InvalidError, ConflictError) as error:
        return _retrain_form(request, service, form.get("algorithm", ""), form, str(error))
    return go_to(link("/models"))


def _retrain_form(
    request: Request, service: Service, algorithm: str, values: dict[str, str], error: str | None = None
) -> Response:
    if algorithm not in ALGORITHMS:
        raise InvalidError(error or f"algorithm: must be one of {', '.join(ALGORITHMS)}")
    return render(
        request,
        "retrain",
        422 if error else 200,
        offered=limits.ALGORITHMS if service.settings.spark_master else ALGORITHMS,
        algorithms=ALGORITHMS,
        algorithm=algorithm,
        inputs=parameter_form.inputs(ALGORITHMS[algorithm]),
        values=values,
        time_budget=service.settings.time_budget,
        error=error,
    )
