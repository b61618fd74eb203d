"""Every address has a name, and pages find it by that name."""

import re
from pathlib import Path

import pytest
from django.conf import settings
from django.urls import Resolver404, URLResolver, get_resolver, resolve, reverse

from apps.base.links import link_ending_in

TEMPLATES = Path(__file__).parent.parent / "templates"
# An address that begins with a slash, as in `href="/inbox"`, or that goes on from another: `{{ url }}/new`.
SPELLED_OUT = re.compile(
    r"""(?:href|action|hx-[a-z-]+|url)=["'](?:/|(?:\{\{[^}]*\}\}|\{% url [^%]*%\})/).*"""
)


def patterns_of(resolver):
    for one in resolver.url_patterns:
        yield from patterns_of(one) if isinstance(one, URLResolver) else [one]


def test_every_pattern_has_a_name():
    assert [str(one.pattern) for one in patterns_of(get_resolver()) if not one.name] == []


def test_no_template_spells_out_an_address():
    found = {path: SPELLED_OUT.findall(path.read_text()) for path in TEMPLATES.rglob("*.html")}

    assert found
    assert {path: lines for path, lines in found.items() if lines} == {}


@pytest.mark.parametrize("name", ["inbox-item", "acknowledge", "unsubscribe-from"])
def test_the_quick_link_is_the_reversed_one(name):
    assert link_ending_in(name, "a-B_0:c") == settings.NOTIFYHUB_URL + reverse(name, args=["a-B_0:c"])


def test_a_link_into_a_deleted_workspace_can_be_built_and_leads_nowhere():
    address = reverse("admin:routes", args=["deleted:7"])

    assert address == "/settings/deleted:7/routes"
    with pytest.raises(Resolver404):
        resolve(address)
