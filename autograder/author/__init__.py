"""Make what a course hands out: stencil, goldens and zips. None of it is in the handout."""
