"""Lenses, pictures, and the files and devices that they come from."""
