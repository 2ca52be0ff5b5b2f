"""What each command does, as recipes over records and workers."""
