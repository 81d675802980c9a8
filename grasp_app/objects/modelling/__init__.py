"""Turns a user's mesh file, or photographs of a package, into an object's model."""
