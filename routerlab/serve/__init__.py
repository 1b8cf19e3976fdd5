"""The endpoint: it reads a request, decides on a route, and relays along that route's chain.

Start at `endpoint.py`, which follows one request through the folders:

    http/           admit the client, read the body, and in the end send the reply
    conversations/  find what is remembered of the request's conversation
    routing/        choose the route; `routing/rules.py` has the rules in order
    deciders/       ask the trained router or kev, when the rules call for it
    upstream/       call the route's provider, and others if it fails
    telemetry/      count, log and record what happened

`app.py` maps paths to those steps, `services.py` holds what all requests share, and `revisions.py`
reloads the config. `process/` runs the app as a program, and `background.py` in a thread.
"""
