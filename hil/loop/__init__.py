"""The real-time loop, which runs in a process of its own: no files, no terminal, no garbage collection."""
