"""From files, folders and frames to records, one at a time and whatever their size."""
