"""Reads what a student handed in, and lays it out as the stencil does. It runs none of it."""
