"""Measures the filter on labelled mail, through the code that the daemon runs. Knows nothing of servers."""
