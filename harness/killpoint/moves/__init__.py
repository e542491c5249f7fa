"""The moves that scenarios are made of. Each is a small frozen class with a `play` method."""
