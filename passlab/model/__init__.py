"""Frozen records and their encodings. Standard library only: workers import this under other Pythons."""
