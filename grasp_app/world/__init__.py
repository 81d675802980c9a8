"""What is known about the table, and how old that knowledge is."""
