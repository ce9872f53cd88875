"""Looks for new faults with random problems, and shrinks what fails."""
