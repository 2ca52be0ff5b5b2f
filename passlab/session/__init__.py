"""From what the user hands over to launches and cells."""
