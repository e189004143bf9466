"""Recording the state of a run's cores while it runs: their speed, and the time that others take from it.

The speed is that of a short loop, timed on a core that the program is running on. The time taken is what the
program's threads waited for a core, without their waits for each other, plus a hypervisor's steal time. The
probe follows a command's whole process tree, its service, or a Python function.
"""
