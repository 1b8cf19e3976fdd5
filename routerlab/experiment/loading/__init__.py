"""From a file or a table of results, as people save them, to an experiment."""
