"""Workers on hosts that have only sshd and Python."""
