"""One module a command, each with a function `command` whose docstring is its help.

Numerical code is imported inside that function, so that `jounce --help` stays quick.
"""
