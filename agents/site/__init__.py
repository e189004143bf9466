"""What a computing centre puts around a command: modules, containers, and the batch job."""
