"""The daemon: its processes and the protocols that they speak."""
