from fastapi import Request, Response

from app.api.parameters import TheService
from app.dashboard import checks
from app.dashboard.cards import Cards
from app.dashboard.rendering import render
from app.dashboard.routing import guarded
from app.store.database import now

router = guarded()


@router.get("/health")
def health(request: Request, service: TheService) -> Response:
    site = service.mirror.site
    findings = checks.findings(site, now()) if site.activity.log.sizes.any() else []
    return render(request, "health", findings=findings, card=Cards(site))
