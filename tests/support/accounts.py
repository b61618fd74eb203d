"""API clients with real keys and sessions, and readers for the refusals and notices that a request causes."""

from rest_framework.test import APIClient

from apps.workspaces import keys
from apps.workspaces.access import System
from apps.workspaces.models import Notice, Person

PASSWORD = "correct horse battery"


def bearer(token):
    return APIClient(HTTP_AUTHORIZATION=f"Bearer {token}")


def key_of(username):
    person = Person.objects.get(username=username)
    return keys.create_personal_key(System.COMMAND_LINE, person, "command line")[1]


def with_key(person):
    return bearer(keys.create_personal_key(person, person, "laptop")[1])


def signed_in(person):
    client = APIClient(enforce_csrf_checks=True)
    client.force_login(person, "apps.workspaces.sign_in.PasswordBackend")
    return client


def token_of(link):
    return link.rpartition("/")[2]


def refusal(answer):
    return answer.status_code, answer.json()["errors"][0]["code"]


def notices(name):
    return [notice.fields for notice in Notice.objects.filter(name=name).order_by("pk")]
