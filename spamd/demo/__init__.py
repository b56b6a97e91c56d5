"""A private filter on loopback that shows each step, with invented mail."""
