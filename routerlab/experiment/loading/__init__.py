"""Loading results as people save them. `load.py` lists the steps, and each has a folder."""
