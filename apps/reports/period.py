"""The days that a report covers, and how a reader asks for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone
from rest_framework import serializers

from apps.base.api.serializers import checked
from apps.base.errors import Invalid

USUAL_DAYS = 30
MOST_DAYS = 366
EARLIEST = date(2000, 1, 1)
DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Period:
    """Whole days in one zone. Both `since` and `until` are among them."""

    since: date
    until: date
    zone: ZoneInfo

    @property
    def days(self) -> list[date]:
        return [self.since + DAY * number for number in range((self.until - self.since).days + 1)]

    @property
    def start(self) -> datetime:
        return self.start_of(self.since)

    @property
    def end(self) -> datetime:
        """The first moment after the period."""
        return self.start_of(self.until + DAY)

    def start_of(self, day: date) -> datetime:
        return datetime.combine(day, time.min, self.zone)


class _Day(serializers.DateField):
    default_error_messages = {"invalid": "Give a date such as 2027-01-31."}

    def to_internal_value(self, value: Any) -> date:
        day = super().to_internal_value(value.strip())
        if day < EARLIEST:
            raise serializers.ValidationError(f"Give a date from {EARLIEST.year} on.")
        return day


class PeriodQuery(serializers.Serializer[Any]):
    since = _Day(required=False, help_text="The first day, in your time zone.")
    until = _Day(required=False, help_text="The last day, in your time zone. Today by default, and at most.")
    days = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MOST_DAYS,
        help_text=f"In place of `since`: how many days, the last one included. {USUAL_DAYS} by default.",
    )


def read_period(query: Mapping[str, Any], zone_name: str) -> Period:
    """`query` is a query string. A last day that is yet to come means today, so "this month" works."""
    asked, zone = checked(PeriodQuery(data=query)), ZoneInfo(zone_name)
    today = timezone.localdate(timezone=zone)
    until = min(asked.get("until", today), today)
    since = asked.get("since", until - DAY * (asked.get("days", USUAL_DAYS) - 1))
    if "since" in asked and "days" in asked:
        raise Invalid("Give either the first day or the number of days, not both.", attr="days")
    if since > today:
        raise Invalid("That day is yet to come. Choose today or an earlier one.", attr="since")
    if since > until:
        raise Invalid("The last day is before the first.", attr="until")
    if until - since >= DAY * MOST_DAYS:
        raise Invalid(f"A report covers {MOST_DAYS} days at most. Choose a later first day.", attr="since")
    return Period(since, until, zone)
