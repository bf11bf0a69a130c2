"""The world around the controller: drivers, roads, the loop and its records."""
