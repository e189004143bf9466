"""What an agent keeps on disk: shipped files, set-up data, builds and scratch folders."""
