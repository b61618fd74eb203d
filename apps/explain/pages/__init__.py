"""The pages of Explain, of stored events and of a rule's backtest and coverage."""
