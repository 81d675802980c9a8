"""Turns pictures into poses of known objects, outlines of other things, and people."""
