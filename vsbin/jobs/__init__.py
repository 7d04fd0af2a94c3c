"""The machinery of `vsbin run`. Start at convert.py."""
