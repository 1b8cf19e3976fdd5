"""The SQLite store of what the endpoint did."""
