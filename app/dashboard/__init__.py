"""The pages under `/dashboard`, rendered on the server."""

from app.dashboard.pages import assets, explore, health, models, overview, playground, results, sign_in

#: Only the first two are open to all.
PAGES = (
    assets.router,
    sign_in.router,
    sign_in.leaving,
    overview.router,
    health.router,
    models.router,
    explore.router,
    playground.router,
    results.router,
)
