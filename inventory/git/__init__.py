"""Reading revisions from a git repository. Its work tree and its index are never written to."""
