from urllib.parse import urlsplit

import pytest
from requests.adapters import HTTPAdapter


@pytest.fixture
def caught(receiver, monkeypatch):
    """A receiver on loopback that gets each of Apprise's requests, whichever host it was meant for."""
    send = HTTPAdapter.send

    def divert(adapter, request, **options):
        request.url = (
            urlsplit(request.url)._replace(scheme="http", netloc=f"127.0.0.1:{receiver.port}").geturl()
        )
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", divert)
    receiver.always(200, '{"requestId": "ec7e1d8e"}')
    return receiver
