"""Turns a message into tokens, and tokens into a sparse vector. Knows nothing of labels."""
