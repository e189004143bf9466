"""Where two versions of a program differ, from runs that were made in pairs."""
