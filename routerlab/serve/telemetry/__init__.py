"""Reporting what happened to a request: in headers, metrics, the log and the records."""
