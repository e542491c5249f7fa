"""`make bench`. docs/performance.md has the method of each measure."""
