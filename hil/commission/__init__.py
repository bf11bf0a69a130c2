"""`jounce check`: what must be known about a rig before it is armed."""
