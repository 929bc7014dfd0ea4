import shlex

from fastapi import Request, Response

from app.api import results, stats
from app.api.parameters import TheService
from app.dashboard import charts, checks
from app.dashboard.access import is_secure
from app.dashboard.cards import Cards
from app.dashboard.rendering import render
from app.dashboard.routing import guarded
from app.dashboard.timeline import SPANS, Period, timeline
from app.dashboard.traffic import traffic
from app.domain.lists import ListRequest
from app.serving import lists, metrics
from app.store import models
from app.store.database import now
from app.store.keys import key_file

router = guarded()


@router.get("")
@router.get("/")
def overview(request: Request, service: TheService, period: Period = "month") -> Response:
    figures, site = stats.gather(service), service.mirror.site
    origin = f"{'https' if is_secure(request) else 'http'}://{request.base_url.netloc}"
    if not figures.events:
        keys = shlex.quote(str(key_file(service.settings))) if "api" in service.keys.generated else None
        return render(request, "welcome", origin=origin, key_file=keys)
    with service.database.read() as connection:
        live = models.live_version(connection)
    events = timeline(site.activity, SPANS[period], now())
    return render(
        request,
        "overview",
        stats=figures,
        origin=origin,
        live=live,
        traffic=traffic(metrics.of_processes()),
        results=results.gather(service, 30).total,
        warnings=[finding for finding in checks.findings(site, now()) if finding.level == "warning"],
        spans=SPANS,
        period=period,
        timeline=events,
        chart=charts.bars(events.labels, events.series) if events.series else None,
        trending=lists.items(site, ListRequest(n=4))["items"],
        card=Cards(site),
    )
