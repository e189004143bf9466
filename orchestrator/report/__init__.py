"""What people read of a campaign, a model or a comparison: a summary in text, and an HTML page."""
