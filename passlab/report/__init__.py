"""Text for people and programs, as pure functions of records."""
