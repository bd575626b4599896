"""Finds the names of people where no label gives them away."""
