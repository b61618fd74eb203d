"""The pages of alerts.

    listing.py      the Alerts page
    several.py      its buttons, which act on the selected alerts
    alert.py        one alert's page
    shown.py        what both pages say of an alert's state
    item.py         the Acknowledge button of an inbox item
    link.py         the page behind the acknowledge link of a personal message
    event_link.py   where a link to an event leads someone who has no item of it

Every button ends in `apps/alerts/services.py`.
"""
