"""The ways in: `captionlab`, `pytest tests/` and Gradescope's container."""
