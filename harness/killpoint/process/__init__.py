"""Process trees that cannot outlive killpoint."""
