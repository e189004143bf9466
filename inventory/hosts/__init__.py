"""The machines that a campaign runs on, and how SSH reaches them."""
