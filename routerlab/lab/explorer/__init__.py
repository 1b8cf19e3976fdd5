"""The interactive view of a study."""
