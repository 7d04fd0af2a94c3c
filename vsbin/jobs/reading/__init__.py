"""From a file, numbered pictures or a script to whole pictures and their times."""
