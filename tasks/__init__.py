"""The tasks, each a state machine over the skills, and the station that they work with."""
