"""The short list of services for a gateway: what an operator fills in, and what a member is asked for.

A gateway stores only its Apprise URL. Each row here writes that URL from a few details, and reads them back.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from string import Template
from urllib.parse import urlsplit

from apps.base.errors import Invalid
from apps.events.phone_numbers import as_phone_number

# Twilio also sends from short codes, which are written without a plus.
_LONGEST_SHORT_CODE = 6


@dataclass(frozen=True, slots=True)
class Detail:
    """One input of the operator's form."""

    name: str
    label: str
    help: str
    # What may stand for it in the URL. No pattern lets through a character that would end its part of the
    # URL, so nothing needs escaping, which Apprise would undo twice in some places.
    pattern: str
    # What to say of a value that does not match. It cannot quote the value, which may be a secret.
    advice: str
    secret: bool = False
    required: bool = True
    initial: str = ""
    # What a change means for people who have a phone on the gateway already.
    if_changed: str = ""
    # From what was typed to its form in the URL, and back.
    write: Callable[[str], str] = str
    show: Callable[[str], str] = str

    def in_url(self, typed: str) -> str:
        if not re.fullmatch(self.pattern, written := self.write(typed), re.ASCII):
            raise Invalid(self.advice, attr=self.name)
        return written


@dataclass(frozen=True, slots=True)
class Address:
    """What a person gives in order to be reached on a service."""

    label: str
    help: str
    input_type: str = "text"


@dataclass(frozen=True, slots=True)
class Provider:
    kind: str
    label: str
    intro: str
    # $name stands for a detail. {address} stays in the gateway's URL.
    url: str
    details: tuple[Detail, ...]
    address: Address
    # Members get this row's help on any gateway whose URL has one of these, however it was made.
    schemes: tuple[str, ...] = ()
    takes_numbers: bool = False

    def write(self, typed: Mapping[str, str]) -> str:
        """The gateway's URL. Raises `Invalid`, with the name of the detail that is wrong."""
        given = (one for one in self.details if one.required or typed.get(one.name))
        written = {one.name: one.in_url(typed.get(one.name, "")) for one in given}
        return Template(self.url).substitute({one.name: "" for one in self.details} | written)

    def read(self, url: str) -> dict[str, str]:
        """The details as they would be typed. There are none unless `write` could have made this URL."""
        pattern = re.escape(self.url)
        for one in self.details:
            group = f"(?P<{one.name}>{one.pattern}{'' if one.required else '|'})"
            pattern = pattern.replace(re.escape(f"${one.name}"), group)
        found = re.fullmatch(pattern, url, re.ASCII)
        return {one.name: one.show(found[one.name]) for one in self.details} if found else {}


def _as_ntfy_url(server: str) -> str:
    """Empty unless it is a server and nothing more. ntfy cannot be served under a path."""
    try:
        parts = urlsplit(server.lower() if "://" in server else f"https://{server.lower()}")
        is_bare = parts.port != 0 and not (parts.path.strip("/") or parts.query or parts.fragment)
    except ValueError:
        return ""
    scheme = {"http": "ntfy", "https": "ntfys"}.get(parts.scheme)
    return f"{scheme}://{parts.netloc}" if scheme and is_bare else ""


def _as_digits(number: str) -> str:
    return (as_phone_number(number) or as_phone_number(f"+{number}") or number).removeprefix("+")


def _twilio_details(number_pattern: str) -> tuple[Detail, ...]:
    return (
        Detail(
            "account",
            "Account SID",
            "Under Account Info in Twilio's console.",
            r"AC[0-9a-fA-F]{32}",
            "An account SID is AC and 32 more letters and digits.",
            secret=True,
        ),
        Detail(
            "token",
            "Auth token",
            "Beside the account SID.",
            r"[0-9A-Za-z]{32}",
            "An auth token has 32 letters and digits.",
            secret=True,
        ),
        Detail(
            "number",
            "Twilio number",
            "The number of your account that people will see, such as +1 202 555 0100.",
            number_pattern,
            "Give one number with its country code. Apprise takes those of 11 to 14 digits.",
            write=_as_digits,
            show=lambda digits: f"+{digits}" if len(digits) > _LONGEST_SHORT_CODE else digits,
        ),
    )


_NUMBER = Address("Phone number", "With its country code, such as +49 151 2345678.", "tel")

NTFY = Provider(
    kind="ntfy",
    label="ntfy",
    intro="A free app, with a public server or your own. A page has a button that acknowledges its alert.",
    # Without the mode, Apprise takes a host that it cannot read for a topic on ntfy.sh. Without the image,
    # each phone would fetch Apprise's logo from the internet.
    url="$server/{address}?mode=private&image=no&token=$token",
    details=(
        Detail(
            "server",
            "Server",
            "Members see this address, since their phones subscribe to it.",
            r"ntfys?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?",
            "Give the server's address with no topic or login, such as https://ntfy.example.com.",
            initial="https://ntfy.sh",
            if_changed="If you change it, nobody hears a page until they have subscribed on the new server.",
            write=_as_ntfy_url,
            show=lambda url: url.replace("ntfy", "http", 1),
        ),
        Detail(
            "token",
            "Access token",
            "Only for a server that asks for a login. It must be allowed to write to people's topics.",
            r"tk_[\w-]+",
            "An access token starts with tk_. For a user name and a password, give a whole Apprise URL.",
            secret=True,
            required=False,
        ),
    ),
    address=Address(
        "Topic", "Whoever knows your topic can read your pages and acknowledge them, so keep it to yourself."
    ),
    schemes=("ntfy", "ntfys"),
)
TELEGRAM = Provider(
    kind="telegram",
    label="Telegram",
    intro="A bot of your own writes to each person. To make one, send /newbot to @BotFather in Telegram.",
    # Apprise ignores the bot's name. It is kept so that members can be led to the bot.
    url="tgram://$bot@$token/{address}",
    details=(
        Detail(
            "bot",
            "Bot's username",
            "Such as @acme_pager_bot. Members see it, since each must start the bot first.",
            r"\w{2,29}[Bb][Oo][Tt]",
            "A bot's username has letters, digits and underscores, and ends in bot.",
            if_changed="A new bot reaches nobody until they have started that one.",
            write=lambda name: name.removeprefix("https://").removeprefix("t.me/").removeprefix("@"),
            show="@{}".format,
        ),
        Detail(
            "token",
            "Bot's token",
            "BotFather gives it to you with the new bot.",
            r"\d+:[\w-]+",
            "A bot's token is a number, a colon and some letters, such as 123456:ABC-DEF1234.",
            secret=True,
        ),
    ),
    address=Address("Chat id", "A number, not your username. A bot such as @userinfobot tells you yours."),
    schemes=("tgram",),
)
PUSHOVER = Provider(
    kind="pushover",
    label="Pushover",
    intro="A paid app. An urgent page is an emergency, which repeats until it is answered in the app.",
    url="pover://{address}@$token",
    details=(
        Detail(
            "token",
            "Application's API token",
            "Create an application on your Pushover dashboard to get one. It is not your user key.",
            r"[0-9A-Za-z]{30}",
            "An API token has 30 letters and digits.",
            secret=True,
        ),
    ),
    address=Address("User key", "The 30 letters and digits on your Pushover dashboard."),
    schemes=("pover",),
)
TWILIO_SMS = Provider(
    kind="twilio-sms",
    label="Twilio SMS",
    intro="A text message, which needs no app. Twilio charges for each.",
    url="twilio://$account:$token@$number/{address}",
    details=_twilio_details(r"\d{11,14}|\d{5,6}"),
    address=_NUMBER,
    schemes=("twilio",),
    takes_numbers=True,
)
TWILIO_CALL = Provider(
    kind="twilio-call",
    label="Twilio call",
    intro="The phone rings, and a voice reads the alert. Twilio charges for each call.",
    url="twilio://$account:$token@$number/{address}?method=call",
    details=_twilio_details(r"\d{11,14}"),
    address=_NUMBER,
    takes_numbers=True,
)
OTHER = Provider(
    kind="other",
    label="Apprise URL",
    intro="Any service that Apprise knows, such as Signal or another SMS provider.",
    url="$url",
    details=(
        Detail(
            "url",
            "URL",
            "Write {address} in place of the target, as in signal://HOST/FROM_NUMBER/{address}. "
            "It may reach any address, private ones too.",
            r".+",
            "Give one Apprise URL, on one line.",
            secret=True,
        ),
    ),
    address=Address("Address", "Where this service reaches you. Give a phone number with its country code."),
    takes_numbers=True,
)

PROVIDERS = {one.kind: one for one in (NTFY, TELEGRAM, PUSHOVER, TWILIO_SMS, TWILIO_CALL, OTHER)}


def made_by(url: str) -> Provider:
    """The row whose form can edit this URL."""
    return next((one for one in PROVIDERS.values() if one.read(url)), OTHER)


def serving(url: str) -> Provider:
    """The row whose help fits this URL, even if the URL was typed whole."""
    if (provider := made_by(url)) is not OTHER:
        return provider
    scheme = url.partition("://")[0].lower()
    return next((one for one in PROVIDERS.values() if scheme in one.schemes), OTHER)


def public_details(url: str) -> dict[str, str]:
    """What may be shown of a URL. One that was typed whole is a secret in every part."""
    provider = made_by(url)
    secrets = {one.name for one in provider.details if one.secret}
    return {name: value for name, value in provider.read(url).items() if name not in secrets}
