"""The networks' PyTorch definitions, their training data and their trainers."""
