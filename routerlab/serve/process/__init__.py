"""Running the app as a process: its socket, its workers, its start and its end."""
