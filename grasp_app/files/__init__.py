"""Where files are kept, and how they are read, written and fetched."""
