"""Real robots. Only the code in here knows a maker's name."""
