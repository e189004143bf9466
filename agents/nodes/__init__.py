"""What a run on several nodes needs to start commands on all of them."""
