"""Drives a release's own compiler, one observable step at a time."""
