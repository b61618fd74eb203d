from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from apps.base.errors import NotFound
from apps.catalog.unsubscribe import find_subscription


# A mail program posts here with no cookie; the signed token is the proof.
@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    """Only a POST unsubscribes, since mail scanners open every link."""
    try:
        subscription = find_subscription(token)
    except NotFound as error:
        return render(request, "catalog/unsubscribe.html", {"error": error}, status=error.status)
    done = request.method == "POST"
    if done:
        subscription.end()
    return render(request, "catalog/unsubscribe.html", {"subscription": subscription, "done": done})
