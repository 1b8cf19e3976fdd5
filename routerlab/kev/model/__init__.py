"""kev in this process: its checkpoint, its prompt and its network. All of it needs torch."""
