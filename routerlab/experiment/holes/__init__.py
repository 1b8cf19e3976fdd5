"""Results with holes: why each is there, how to fill it, and how to measure in spite of it."""
