"""Turning errors in logs, audit findings and schedules into mail."""
