"""`passlab reduce` and `passlab report`."""
