"""Backtest: what a rule that need not be saved would have done with the stored events. It writes nothing."""
