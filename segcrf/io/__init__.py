"""Files to arrays and back. Nothing here knows of fields."""
