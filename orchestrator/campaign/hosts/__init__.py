"""What a campaign knows of its hosts: their work, their faults, and their speed."""
