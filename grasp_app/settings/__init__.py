"""The settings: one module for each group of sections, and `layers`, which loads them."""
