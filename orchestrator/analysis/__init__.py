"""The answers that people come for: which configuration to use, and what makes one slow."""
