"""Reading whatever an app gave a logging tool: a text, a library's messages, or a whole body."""
