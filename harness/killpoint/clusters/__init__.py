"""The clusters that trials run on, behind one interface: local, kind and the user's own."""
