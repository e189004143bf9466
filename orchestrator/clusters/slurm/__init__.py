"""Workers in Slurm jobs."""
