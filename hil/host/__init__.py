"""This computer: its operating system, helper processes, and safe writing of files."""
