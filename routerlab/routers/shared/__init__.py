"""The parts that several routers are built from."""
