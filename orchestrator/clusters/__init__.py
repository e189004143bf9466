"""Where Dask workers come from: this machine, SSH hosts, an existing scheduler, or Slurm."""
