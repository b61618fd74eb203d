from apps.base.errors import TooLarge

REQUEST_EVENTS = 1000
EVENT_BYTES = 256 * 1024

NAME_LENGTH = 200
TITLE_LENGTH = 200
BODY_LENGTH = 10_000
IDENTITY_LENGTH = 512


def check_request_events(count: int) -> None:
    if count > REQUEST_EVENTS:
        raise TooLarge(f"A request holds at most 1,000 events, and this one has {count:,}. Split it.")
