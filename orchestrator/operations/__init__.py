"""What the commands do that measure or store something, each as a function that Python can call."""
