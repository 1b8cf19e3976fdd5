"""A table as the user wrote it, and the helpers that every step of loading uses on one."""
