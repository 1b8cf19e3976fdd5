"""`python -m routerlab`: what a notebook does, from a shell."""
