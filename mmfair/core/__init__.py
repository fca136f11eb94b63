"""Checks, errors, columns and files, which every layer uses."""
