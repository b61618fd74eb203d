"""What lets a browser install the hub as an app, and show its push messages."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.templatetags.static import static
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe


@require_safe
@never_cache
def service_worker(request: HttpRequest) -> HttpResponse:
    """Served from the root, since a worker's scope is its folder."""
    return render(request, "inbox/sw.js", content_type="text/javascript")


@require_safe
def manifest(request: HttpRequest) -> HttpResponse:
    icons = [
        {
            "src": static(f"icons/{size}.png"),
            "sizes": f"{size}x{size}",
            "type": "image/png",
            "purpose": purpose,
        }
        for size in (192, 512)
        for purpose in ("any", "maskable")
    ]
    home = reverse("home")
    app = {"id": home, "name": "notifyhub", "start_url": home, "scope": home, "display": "standalone"}
    colours = {"theme_color": "#5458d6", "background_color": "#ffffff"}
    return JsonResponse({**app, **colours, "icons": icons}, content_type="application/manifest+json")
