"""`passlab layout prove`: judge batches of cases, and turn what fails into reports."""
