"""Scores vectors and learns from them. Knows nothing of mail."""
