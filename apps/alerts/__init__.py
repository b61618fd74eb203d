"""Lets people see alerts and work on them: take one, hand it over, give it back, add a note, resolve it.

The alert's own table is in `apps.events`, and what events do to it is in the pipeline.

    services.py            what people do, with its checks and its lock
    upkeep.py              what time does: expiry, reminders, and a holder who has left
    changes.py             what follows from either, for timers and inbox items
    shift_starts.py        what the start of a shift does: its person is given the open alerts
    telling.py             the messages that a change sends
    models.py              the record of those changes, and the notes

    selectors.py           who may see an alert, and a list's filters
    demotion.py            what an admin stops seeing with that role
    ranking.py             the order of the Alerts page
    escalations.py         when an alert will escalate, and to whom
    timeline.py            what has happened to one alert

    acknowledge_links.py   the signed link with which one person takes an alert, without a sign-in
    team_links.py          the signed link that shows an alert to the readers of a team channel

`api.py` and `pages/` show all this, and `templatetags/` puts alerts on the inbox's pages.
"""
