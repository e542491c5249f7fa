"""Reports, one format a file. They read only stored results."""
