"""The campaign loop, dispatch, the store, and the command line."""
