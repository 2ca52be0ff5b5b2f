"""What results should be, and how close is close enough. NumPy only."""
