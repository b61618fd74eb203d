"""Forms as a browser without scripts sends them, read from the page's own markup."""

from copy import deepcopy
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urldefrag, urlencode, urljoin

from django.test import Client

URLENCODED = "application/x-www-form-urlencoded"


@dataclass
class Control:
    kind: str
    name: str
    value: str = ""
    checked: bool = False
    required: bool = False
    options: list = field(default_factory=list)

    @property
    def is_sent(self):
        return self.checked or self.kind not in ("checkbox", "radio")


@dataclass
class Form:
    page: str
    action: str
    controls: list = field(default_factory=list)
    # Each is a name and a value. The name is empty if the button has none.
    buttons: list = field(default_factory=list)

    def __getitem__(self, name):
        return [one.value for one in self.controls if one.name == name and one.is_sent]

    def filled(self, **values):
        """A copy with these values. A list ticks just those boxes, and True or False sets a single one."""
        form = deepcopy(self)
        for name, value in values.items():
            controls = [one for one in form.controls if one.name == name]
            if not controls:
                form.controls.append(Control("text", name, value))
            for one in controls:
                if one.kind not in ("checkbox", "radio"):
                    one.value = value
                elif isinstance(value, bool):
                    one.checked = value
                else:
                    one.checked = one.value in (value if isinstance(value, list) else [value])
        return form

    def send(self, client, button=None):
        pairs = [(one.name, one.value.replace("\n", "\r\n")) for one in self.controls if one.is_sent]
        saving = [one for one in self.buttons if one == ("do", "save")]
        pressed = button or [*saving, *self.buttons, ("", "")][0]
        return client.post(self.action, urlencode(pairs + ([pressed] if pressed[0] else [])), URLENCODED)


class Page(HTMLParser):
    """A page's links and its POST forms."""

    def __init__(self, address, markup):
        super().__init__()
        self.address, self.links, self.forms = address, [], []
        self._form = self._open = None
        self._in_template = False
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        given = {name: value or "" for name, value in attributes}
        self._in_template |= tag == "template"
        if tag == "a" and "href" in given:
            self.links.append(self._resolved(given["href"]))
        elif tag == "form" and given.get("method") == "post":
            self._form = Form(self.address, self._resolved(given.get("action", "")))
            self.forms.append(self._form)
        elif self._form and not self._in_template and not given.keys() & {"disabled", "form"}:
            self._add(tag, given)

    def _add(self, tag, given):
        name, value = given.get("name", ""), given.get("value", "")
        if tag == "button" and given.get("type") != "button" and "hidden" not in given:
            self._form.buttons.append((name, value))
        elif tag == "option" and self._open:
            if "selected" in given or not self._open.options:
                self._open.value = value
            self._open.options.append(value)
        elif tag in ("input", "select", "textarea") and name:
            kind = given.get("type", "text") if tag == "input" else tag
            value = given.get("value", "on" if kind == "checkbox" else "")
            self._form.controls.append(Control(kind, name, value, "checked" in given, "required" in given))
            self._open = None if tag == "input" else self._form.controls[-1]

    def handle_data(self, text):
        if self._open and self._open.kind == "textarea":
            self._open.value += text.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag == "form":
            self._form = None
        elif tag == "template":
            self._in_template = False
        elif tag in ("select", "textarea"):
            self._open = None

    def _resolved(self, link):
        return urldefrag(urljoin(self.address, link)).url


def strict_visitor(person=None):
    """A client that is held to the CSRF check, and signed in if there is a `person`."""
    client = Client(enforce_csrf_checks=True)
    if person:
        client.force_login(person, "apps.workspaces.sign_in.PasswordBackend")
    return client


def twin_of(client):
    """A second client that starts with a copy of this one's cookies."""
    twin = strict_visitor()
    twin.cookies = deepcopy(client.cookies)
    return twin


def form_in(response, address, field_name):
    return next(
        form
        for form in Page(address, response.text).forms
        if any(control.name == field_name for control in form.controls)
    )


def form_at(client, address, field_name):
    """The form at `address` that has this field."""
    return form_in(client.get(address), address, field_name)
