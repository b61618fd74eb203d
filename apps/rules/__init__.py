"""Rules: when this happens, tell these people, within these limits, and escalate if nobody answers."""
