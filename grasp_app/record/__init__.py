"""A run's events, its log and its result, and the pages and pictures that are made from them."""
