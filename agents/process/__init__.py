"""Starting processes, measuring them, and making sure that they end."""
