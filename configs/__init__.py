"""The presets and the default station, as package data."""
