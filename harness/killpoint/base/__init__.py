"""What every other package needs: errors, limits, paths, the event loop and the reading of users' files."""
