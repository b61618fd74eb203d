"""The courier sends the lines that are due. It knows lines, lanes and answers, and is handed the rest.

    types.py       a claim, a send and a result, and what the courier is handed: `Destination` and `Ordering`
    courier.py     the two threads: when to run a round, and the event loop that sends
    rounds.py      one round: record what has finished, claim what is due, start its sends
    slots.py       how many sends may be under way, and which lanes a round takes up
    queue.py       the SQL that claims lines and records results
    results.py     what an answer means for its line
    recording.py   what a result means for other lines and for its lane
    isolation.py   keeping an exception to the lane or the line that caused it

Channels, routes, presets, runs and summaries are known to the destinations in `apps/worker/destinations/`.
A contract in `pyproject.toml` keeps the courier from importing them.
"""
