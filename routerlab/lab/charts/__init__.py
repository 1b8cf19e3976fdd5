"""The Altair charts of a study."""
