"""`passlab fuzz`: plan batches of programs, try them, and turn what fails into reports."""
