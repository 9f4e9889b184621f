"""Probes run in the worker. They call the student's code and report what came, never whether it is right."""
