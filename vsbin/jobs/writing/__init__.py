"""From pictures and their times to a finished file."""
