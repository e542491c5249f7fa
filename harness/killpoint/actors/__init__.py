"""Starting and killing the programs under test."""
