"""What only the course staff run. None of it is in the handout."""
