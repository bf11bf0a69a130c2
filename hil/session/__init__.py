"""Trials from the main process: pre-flight, the operator, and the watch over the helpers."""
