"""Being a Dask worker on a host that has only sshd and Python."""
