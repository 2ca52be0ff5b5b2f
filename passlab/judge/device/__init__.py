"""The rungs that need a device: running binaries, and saying whose fault a wrong run is."""
