"""Handing work over: mail, plans, wake-ups, watches and audits."""
