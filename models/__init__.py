"""The shipped policies and safety sets, as package data."""
