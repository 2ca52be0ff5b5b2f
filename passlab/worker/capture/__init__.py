"""Runs a user's script and records its launches."""
