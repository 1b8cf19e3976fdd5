"""From the logs of a model in use to what they cost, and a sample of requests to replay."""
