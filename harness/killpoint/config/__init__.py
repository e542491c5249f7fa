"""Subject files and options, from what the user typed to checked values."""
