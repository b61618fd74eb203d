"""The passes through the pipeline that come after intake: held lines, summaries, runs and escalations."""
