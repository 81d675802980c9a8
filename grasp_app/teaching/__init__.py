"""Adding objects, and making the pictures and networks that find them."""
