"""Processes: starting, confining and watching them. Nothing else forks, signals or sets a limit."""
