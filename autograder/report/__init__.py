"""Turns a grade into what people and Gradescope read, under the course's policies."""
