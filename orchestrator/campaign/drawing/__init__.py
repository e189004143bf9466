"""Which configurations a campaign measures next."""
