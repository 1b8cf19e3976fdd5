"""The endpoint: it reads a request, decides on a route, and relays along that route's chain."""
