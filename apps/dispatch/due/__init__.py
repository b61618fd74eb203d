"""What falls due for an event after it was stored.

    held.py          releases the lines that a rule held until its window opened
    summaries.py     sends what quiet hours and the hourly cap held
    escalations.py   escalates what nobody acknowledged in time
    runs.py          starts an automation's run for the lines that it has collected

Workers call the first function of each, as `apps/worker/jobs.py` lists them. The first three use `batches.py`
to divide their work into transactions.
"""
