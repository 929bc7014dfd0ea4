"""The pages under `/dashboard`, rendered on the server."""

from app.dashboard.pages import (
    assets,
    explore,
    health,
    missing,
    models,
    overview,
    playground,
    results,
    retrain,
    sign_in,
)

#: Only the first two are open to all. The last takes any address that is left.
PAGES = (
    assets.router,
    sign_in.router,
    sign_in.leaving,
    overview.router,
    health.router,
    models.router,
    retrain.router,
    explore.router,
    playground.router,
    results.router,
    missing.router,
)
