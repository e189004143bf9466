"""When a campaign has measured enough."""
