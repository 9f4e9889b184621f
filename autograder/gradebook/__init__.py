"""Grade a class: who handed in what, and the tables and pages that come of it."""
