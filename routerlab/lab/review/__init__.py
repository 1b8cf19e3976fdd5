"""The widget in which the user rates blind pairs of replies, to check the judge."""
