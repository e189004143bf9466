"""The nodes of batch jobs as hosts: of jobs that perfcamp submits, or of the one that it runs in."""
