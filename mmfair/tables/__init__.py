"""Files to and from tables. Nothing here prints."""
