"""Gateways that lead to a receiver on loopback, and contacts on them."""

import re

from django.utils import timezone

from apps.delivery.models import Contact, Gateway
from apps.workspaces.settings_version import account_changed, settings_changed
from apps.workspaces.workspaces import global_workspace


def ntfy_at(receiver):
    return f"ntfy://127.0.0.1:{receiver.port}/{{address}}"


def sms_at(receiver):
    """A gateway that takes phone numbers, and posts each message to the number's own path."""
    return f"json://127.0.0.1:{receiver.port}/sms/{{address}}"


def add_gateway(url, name="ntfy", **fields):
    gateway = Gateway.objects.create(name=name, url=url, **fields)
    settings_changed(global_workspace())
    return gateway


def add_phone(person, gateway, address=None):
    """A confirmed contact. Its address is the person's username, unless one is given."""
    contact = Contact.objects.create(
        person=person, gateway=gateway, address=address or person.username, confirmed_at=timezone.now()
    )
    account_changed(person)
    return contact


def latest_code(receiver):
    return re.search(r"\b\d{6}\b", receiver.requests[-1].json["message"])[0]
