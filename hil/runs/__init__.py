"""A run is a folder: open it, check it, summarise it."""
