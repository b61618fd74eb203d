"""The manifest and the service worker, which let a browser install notifyhub and show push messages."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.templatetags.static import static
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe


@require_safe
@never_cache
def service_worker(request: HttpRequest) -> HttpResponse:
    """This is served from the site's root, because a service worker controls only the paths below its own."""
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
