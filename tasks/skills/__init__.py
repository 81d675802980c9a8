"""The steps that tasks are made of. Each takes the station first, and may raise TaskError."""
