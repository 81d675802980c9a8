"""Scores estimated poses against true ones."""
