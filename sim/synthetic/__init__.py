"""Renders labelled synthetic pictures, for training and for measuring."""
