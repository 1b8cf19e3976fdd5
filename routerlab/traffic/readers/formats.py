"""The formats of log that can be read. To add one, list its module here."""

from routerlab.traffic.readers import plain, table
from routerlab.traffic.readers.contract import LogReader

# The first reader that recognises a record reads it, so a tool's format goes before the plain form.
READERS: list[LogReader] = [
    plain,
    table,
]
